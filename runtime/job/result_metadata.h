// What a result says about its job, before anything is solved.
#pragma once

#include "runtime/job/job.h"
#include "runtime/results/record.h"

namespace odec {

double window_end(const Job& job, std::int64_t window);

// The names, the grid and the times; no values yet.
Result result_metadata(const Job& job);

Fingerprint fingerprint(const Job& job);
// Two of its keys.
inline constexpr const char* fingerprint_of_device = "the kind of device";
inline constexpr const char* fingerprint_of_code = "the version of odec or of the processor";

}  // namespace odec
