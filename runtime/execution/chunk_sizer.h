#pragma once

#include "runtime/device/device.h"
#include "runtime/job/job.h"

namespace odec {

// How many runs a worker takes at once, where a chunk must not last long: because an interruption loses it,
// or because a display's watchdog would end it. Chunks start small and then follow the measured time.
class ChunkSizer {
 public:
  ChunkSizer(const Job& job, const Device& device, bool saves_checkpoints);

  std::int64_t runs() const { return runs_; }
  // `is_full` unless something else kept the chunk smaller, such as the end of the batch.
  void note(std::int64_t runs, bool is_full, WallClock::duration took);

 private:
  double target_seconds_ = 0;  // 0 for no limit
  double most_growth_ = 0;
  std::int64_t fewest_runs_ = 1;
  std::int64_t runs_ = INT64_MAX;
};

}  // namespace odec
