// How much memory and disk a job takes. Sizes are doubles, since a request may exceed 64 bits.
#pragma once

#include <optional>
#include <string>

#include "runtime/device/device.h"
#include "runtime/job/job.h"

namespace odec {

// Nobody is asked for room below this size, since asking takes longer than a small solve.
inline constexpr double trifle = 16 << 20;

// On the device, for one worker.
double tally_bytes(const Job& job, std::int64_t rows);
double chunk_bytes(const Job& job, std::int64_t runs, std::int64_t rows);

RunArrays result_shapes(const Job& job);

// Why the result would not fit where it is to go, and what to do instead.
std::optional<std::string> lack_of_room(const Job& job, const Device& device);

}  // namespace odec
