#include "runtime/execution/launch_tuner.h"

#include <algorithm>

#include "runtime/device/grid.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

constexpr std::int64_t plain_solves = 2;
// Only the first piece's upload and the last one's download are not hidden.
constexpr int pieces = 4;

// Over PCIe 5, down to pinned memory and up from pageable.
double transfer_ms(const Job& job) {
  constexpr double down_per_ms = 45e6, up_per_ms = 10e6;
  double uploaded = 0;
  for (const Varied& varied : job.batch.varied)
    if (const auto* column = std::get_if<Column>(&varied.source))
      uploaded += static_cast<double>(column->size * sizeof(double));
  return bytes_of(job.kept) / down_per_ms + uploaded / up_per_ms;
}

// Each further launch has a tail and a thread of its own, so the hidden time must be worth something.
bool is_worth_overlapping(double kernel_ms, double transfer_ms) {
  const auto [shorter, longer] = std::minmax(kernel_ms, transfer_ms);
  constexpr double share_lost_to_tails = 0.25, ms_to_start_workers = 0.4;
  return shorter > share_lost_to_tails * longer + ms_to_start_workers;
}

bool downloads_after_one_launch(const ChunkPlan& plan, const Job& job) {
  const Options& options = job.options;
  return plan.workers == 1 && plan.chunk_runs == job.batch.runs && plan.slices == 1 && !job.batch.gpu &&
         !options.stream && options.reduce.empty() && !options.keep_best;
}

}  // namespace

ChunkPlan LaunchTuner::improve(ChunkPlan plan, const Job& job, bool holds_back_warps) const {
  if (!job.program.for_gpu || job.batch.runs != runs_ || solves_ < plain_solves) return plan;
  // Whether fewer warps are faster depends on how often the spills are used, which only a trial tells.
  if (holds_back_warps) {
    if (job.options.resident_warps) return plan;
    plan.fills_device = solves_ == plain_solves || fills_device_;
    // Another launch would take up the room that this one leaves.
    if (!fills_device_) return plan;
  }
  if (downloads_after_one_launch(plan, job) && is_worth_overlapping(kernel_ms_, transfer_ms(job))) {
    plan.workers = pieces;
    plan.workspace_limit /= pieces;
    plan.chunk_runs = std::min(round_up(divide_up(runs_, pieces), warp), runs_);
  }
  return plan;
}

void LaunchTuner::note(const ChunkPlan& plan, const Job& job, double kernel_ms) {
  if (job.batch.runs != runs_) *this = {}, runs_ = job.batch.runs;
  ++solves_;
  if (plan.fills_device && !fills_device_ && kernel_ms >= kernel_ms_) return;
  fills_device_ = plan.fills_device;
  kernel_ms_ = kernel_ms;
}

}  // namespace odec
