#include "runtime/execution/chunk_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "runtime/abi/batch.h"
#include "runtime/execution/footprint.h"
#include "runtime/options/message.h"
#include "runtime/options/values.h"

namespace odec {
namespace {

constexpr std::int64_t launch_limit = 1 << 30;
// With fewer runs in a chunk than a warp has lanes, slicing the rows wastes less.
constexpr std::int64_t few_runs = 32;

// The largest value in [1, limit] that fits, or 0.
template <class Fits>
std::int64_t largest(std::int64_t limit, Fits fits) {
  return *std::ranges::partition_point(std::views::iota(std::int64_t{1}, limit + 1), fits) - 1;
}

// Shares of the free memory: by default on a GPU and on the host, and at most whatever --memory says.
constexpr double share_of_a_gpu = 0.8, share_of_the_host = 0.25, largest_share = 0.9;
// Of the budget, for a kernel that keeps its arrays in a workspace.
constexpr double workspace_share = 0.25;
// The largest batch that is one launch. On the host it bounds the memory that a result's copy takes.
constexpr double one_launch_gpu_bytes = 0x1p32, one_launch_cpu_bytes = 0x1p26;
// The chunks of a larger one take about this much, or else fill the device so many times.
constexpr double gpu_chunk_bytes = 0x1p28, cpu_chunk_bytes = 0x1p25;
constexpr std::int64_t fills_per_chunk = 4;
// So that devices of different speeds end together.
constexpr std::int64_t chunks_per_device = 8;
// Tallies grow with the rows alone, so a slice's must leave room for a useful number of runs.
constexpr std::int64_t runs_beside_tallies = 256;

double budget_of(const Job& job, const DeviceContext& context) {
  const Device& device = context.device();
  const auto& asked = job.options.memory;
  const MemoryState memory = device.memory();
  // The driver may have set the local memory aside already, so that alone never leaves a job without room.
  const auto available =
      static_cast<double>(std::max(memory.available - context.local_memory_bytes(), memory.available / 8));
  if (asked)
    return std::min(asked->amount * (asked->is_share ? static_cast<double>(memory.total) : 1),
                    largest_share * available);
  if (!device.gpu) return share_of_the_host * available;
  // What goes to a folder passes through as much pinned memory.
  return std::min(share_of_a_gpu * available,
                  job.options.output.empty()
                      ? INFINITY
                      : share_of_the_host * static_cast<double>(host_memory().available));
}

std::int64_t choose_slice_rows(const Job& job, double budget) {
  const Options& options = job.options;
  const bool by_time = options.chunk_axis == "time";
  const std::int64_t runs = std::min(job.batch.runs, by_time ? launch_limit : few_runs);
  if (options.chunk_axis == "run" || options.keep_best || job.rows() == 0 ||
      chunk_bytes(job, runs, job.rows()) <= budget)
    return job.rows();
  const auto rows_for = [&](std::int64_t count) {
    return largest(job.rows(), [&](std::int64_t rows) { return chunk_bytes(job, count, rows) <= budget; });
  };
  return std::max<std::int64_t>(rows_for(options.reduce.empty() || by_time
                                             ? runs
                                             : std::min<std::int64_t>(job.batch.runs, runs_beside_tallies)),
                                1);
}

// A result that stays where it is solved needs no working memory. Otherwise one launch is fastest, up to a
// size that keeps the host's memory flat.
double single_launch_limit(const Job& job, const Device& device, double budget) {
  if ((!device.gpu || job.batch.gpu) && !job.options.memory && job.options.output.empty() &&
      job.kept.series.present())
    return device.gpu ? budget : INFINITY;
  return std::min(budget, device.gpu ? one_launch_gpu_bytes : one_launch_cpu_bytes);
}

}  // namespace

ChunkPlan plan_chunks(const Job& job, DeviceContexts contexts, std::optional<std::int64_t> slice_rows) {
  const Device& device = contexts[0]->device();
  const std::int64_t runs = job.batch.runs;
  const abi::Manifest& manifest = job.manifest();
  const bool has_workspace =
      (device.gpu ? manifest.gpu->workspace_bytes : manifest.cpu->workspace_bytes) > 0 ||
      manifest.history_record_bytes > 0;
  const bool may_be_whole =
      contexts.size() == 1 && runs <= launch_limit && slice_rows.value_or(job.rows()) == job.rows();
  const double whole_bytes = chunk_bytes(job, runs, job.rows());
  ChunkPlan plan{.chunk_runs = runs, .slice_rows = job.rows()};
  if (may_be_whole && whole_bytes <= unchecked_bytes && !job.options.memory && !has_workspace) return plan;

  double budget = INFINITY;
  for (const auto& each : contexts) budget = std::min(budget, budget_of(job, *each));
  plan.workspace_limit = static_cast<std::int64_t>(workspace_share * budget);
  if (has_workspace) budget *= 1 - workspace_share;
  if (may_be_whole && whole_bytes <= single_launch_limit(job, device, budget)) return plan;

  plan.workers = device.gpu && !job.options.stream ? 2 : 1;
  plan.workspace_limit /= plan.workers;
  budget /= plan.workers;
  plan.slice_rows = slice_rows ? *slice_rows : choose_slice_rows(job, budget);
  plan.slices = job.rows() == 0 ? 1 : divide_up(job.rows(), plan.slice_rows);
  const auto runs_within = [&](double bytes) {
    return largest(std::min(runs, launch_limit),
                   [&](std::int64_t count) { return chunk_bytes(job, count, plan.slice_rows) <= bytes; });
  };
  const std::int64_t most = runs_within(budget);
  if (most == 0)
    throw option_error("even one run needs {} of working memory; raise --memory{}",
                       size_text(chunk_bytes(job, 1, plan.slice_rows) * plan.workers),
                       job.options.chunk_axis == "run" ? message(", or leave out --chunk-axis run")
                                                       : message(", or record less"));
  if (plan.slices > INT64_MAX / runs)
    throw UserError("the batch is too large to count its chunks; record fewer times");
  const double handy_bytes =
      tally_bytes(job, plan.slice_rows) + (device.gpu ? gpu_chunk_bytes : cpu_chunk_bytes);
  plan.chunk_runs = job.options.chunk_axis == "time"
                        ? most
                        : std::min(most, std::max(runs_within(handy_bytes), fills_per_chunk * device.width));
  if (contexts.size() > 1)
    plan.chunk_runs = std::min(plan.chunk_runs,
                               round_up(divide_up(runs, chunks_per_device * std::ssize(contexts)), few_runs));
  if (plan.chunk_runs > few_runs && plan.chunk_runs < runs) plan.chunk_runs -= plan.chunk_runs % few_runs;
  return plan;
}

}  // namespace odec
