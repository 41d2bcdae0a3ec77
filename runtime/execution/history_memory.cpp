#include "runtime/execution/history_memory.h"

#include <algorithm>

#include "runtime/options/message.h"
#include "runtime/options/values.h"

namespace odec {

void HistoryMemory::provide(Device& device, LoadedKernel& kernel, abi::SolveArguments& arguments,
                            std::int64_t limit) {
  if (kernel.history_record_bytes == 0) return;
  // A kernel counts a group's numbers in 32 bits.
  constexpr std::int64_t most_group_bytes = INT32_MAX * std::int64_t{sizeof(float)};
  const std::int64_t group_bytes = (capacity_ + 1) * kernel.history_record_bytes * kernel.lanes;
  kernel.resident_groups = std::clamp<std::int64_t>(
      limit / group_bytes, 1,
      std::min(kernel.resident_groups, divide_up(arguments.launch.runs, kernel.lanes)));
  // A GPU's grid has whole blocks, so a few more groups may start.
  constexpr int warp_size = 32;
  if (kernel.resident_groups == 1) kernel.block_size = warp_size;
  const std::int64_t spare = device.gpu ? kernel.block_size / warp_size - 1 : 0;
  const std::int64_t bytes = (kernel.resident_groups + spare) * group_bytes;
  if (bytes > bytes_) {
    release();
    if (bytes > limit) device.release_idle_memory();
    if (group_bytes > most_group_bytes || (bytes > limit && bytes > device.memory().available))
      throw option_error(
          "a delay spans more than {} steps, and there is no room for a longer history of {}; take longer "
          "steps "
          "with a larger --rtol or --dt",
          capacity_ / 4, size_text(static_cast<double>(bytes)));
    memory_ = device.allocate(bytes);
    bytes_ = bytes;
  }
  arguments.history = address_of(memory_.get());
  arguments.history_capacity = capacity_;
}

// By much, since the runs that outgrew it start over each time.
void HistoryMemory::grow() { capacity_ *= 4; }

}  // namespace odec
