#include "runtime/execution/chunk_sizer.h"

#include <algorithm>

#include "runtime/device/grid.h"
#include "runtime/job/work_estimate.h"

namespace odec {
namespace {

// About how much work an interruption may cost.
constexpr double checkpoint_seconds = 2, checkpoint_growth = 16;
// Windows ends a kernel after 2 s. The margin is for the next part of a sweep being harder than the last.
constexpr double watchdog_seconds = 0.25, watchdog_growth = 4;
// A GPU's first chunk is what its peak rate would do in this time, since both the rate and the work are
// guesses.
constexpr double first_seconds_at_peak = 0.01;
// In units of Device::width.
constexpr std::int64_t largest_first_chunk = 256;

}  // namespace

ChunkSizer::ChunkSizer(const Job& job, const Device& device, bool saves_checkpoints) {
  if (!saves_checkpoints && !device.has_watchdog) return;
  target_seconds_ = device.has_watchdog ? watchdog_seconds : checkpoint_seconds;
  most_growth_ = device.has_watchdog ? watchdog_growth : checkpoint_growth;
  // Fewer runs than fill the device would take about as long. Twice as many let lanes refill.
  const std::int64_t filling = device.gpu ? device.width * job.manifest().gpu->lanes / warp : device.width;
  fewest_runs_ = device.has_watchdog ? filling : 2 * filling;
  runs_ = largest_first_chunk * filling;
  if (!device.gpu) return;
  const double rate =
      job.solved.final.type == Type::f32 ? device.peak.f32_operations : device.peak.f64_operations;
  const double guess =
      first_seconds_at_peak * rate / std::max(estimated_operations(job.options, job.manifest()), 1.0);
  runs_ = std::max(static_cast<std::int64_t>(std::min(guess, static_cast<double>(runs_))), fewest_runs_);
}

void ChunkSizer::note(std::int64_t runs, bool is_full, WallClock::duration took) {
  if (target_seconds_ == 0) return;
  const double growth = std::min(1000 * target_seconds_ / milliseconds(took), most_growth_);
  if (is_full || growth < 1)
    runs_ = std::max(static_cast<std::int64_t>(growth * static_cast<double>(runs)), fewest_runs_);
}

}  // namespace odec
