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

double budget_of(const Job& job, const Device& device) {
  const auto& asked = job.options.memory;
  const MemoryState memory = device.memory();
  const auto available = static_cast<double>(memory.available);
  if (asked)
    return std::min(asked->amount * (asked->is_share ? static_cast<double>(memory.total) : 1),
                    0.9 * available);
  if (!device.gpu) return available / 4;
  // What goes to a folder passes through as much pinned memory.
  return std::min(0.8 * available,
                  job.options.output.empty() ? INFINITY : static_cast<double>(host_memory().available) / 4);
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
  // Tallies grow with the rows alone, so they must leave room for a useful number of runs.
  return std::max<std::int64_t>(
      rows_for(options.reduce.empty() || by_time ? runs : std::min<std::int64_t>(job.batch.runs, 256)), 1);
}

// A result that stays where it is solved needs no working memory. Otherwise one launch is fastest, up to a
// size that keeps the host's memory flat.
double single_launch_limit(const Job& job, const Device& device, double budget) {
  if ((!device.gpu || job.batch.gpu) && !job.options.memory && job.options.output.empty() &&
      job.kept.series.present())
    return device.gpu ? budget : INFINITY;
  return std::min(budget, device.gpu ? 0x1p32 : 0x1p26);
}

}  // namespace

ChunkPlan plan_chunks(const Job& job, std::span<Device* const> devices,
                      std::optional<std::int64_t> slice_rows) {
  const Device& device = *devices[0];
  const std::int64_t runs = job.batch.runs;
  const abi::Manifest& manifest = job.manifest();
  const bool has_workspace = (device.gpu ? manifest.gpu->workspace_bytes : manifest.cpu->workspace_bytes) > 0;
  const bool may_be_whole =
      devices.size() == 1 && runs <= launch_limit && slice_rows.value_or(job.rows()) == job.rows();
  const double whole_bytes = chunk_bytes(job, runs, job.rows());
  ChunkPlan plan{.chunk_runs = runs, .slice_rows = job.rows()};
  if (may_be_whole && whole_bytes <= unchecked_bytes && !job.options.memory && !has_workspace) return plan;

  double budget = INFINITY;
  for (const Device* each : devices) budget = std::min(budget, budget_of(job, *each));
  plan.workspace_limit = static_cast<std::int64_t>(budget / 4);
  if (has_workspace) budget *= 0.75;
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
  const double handy_bytes = tally_bytes(job, plan.slice_rows) + (device.gpu ? 0x1p28 : 0x1p25);
  plan.chunk_runs = job.options.chunk_axis == "time"
                        ? most
                        : std::min(most, std::max(runs_within(handy_bytes), 4 * device.width));
  if (devices.size() > 1)
    plan.chunk_runs = std::min(plan.chunk_runs, round_up(divide_up(runs, 8 * std::ssize(devices)), few_runs));
  if (plan.chunk_runs > few_runs && plan.chunk_runs < runs) plan.chunk_runs -= plan.chunk_runs % few_runs;
  return plan;
}

}  // namespace odec
