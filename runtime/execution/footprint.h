// How much memory and disk a job takes. Sizes are doubles, since a request may exceed 64 bits.
#pragma once

#include <optional>
#include <string>

#include "runtime/device/device.h"
#include "runtime/job/job.h"
#include "runtime/options/message.h"

namespace odec {

// Below this size nothing checks how much memory is free, since that takes longer than a small solve.
inline constexpr double unchecked_bytes = 16 << 20;

// On the device, for one worker.
double tally_bytes(const Job& job, std::int64_t rows);
double chunk_bytes(const Job& job, std::int64_t runs, std::int64_t rows);

RunArrays result_shapes(const Job& job);

// Why the result would not fit where it is to go, and what to do instead.
std::optional<Message> find_shortage(const Job& job, const Device& device);

}  // namespace odec
