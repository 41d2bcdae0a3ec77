// What a result says about its job, before anything is solved.
#pragma once

#include "runtime/job/job.h"
#include "runtime/results/record.h"

namespace odec {

double window_end(const Job& job, std::int64_t window);

// The names, the grid and the times; no values yet.
Result result_metadata(const Job& job);

Fingerprint fingerprint(const Job& job);

}  // namespace odec
