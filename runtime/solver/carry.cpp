#include "runtime/solver/carry.h"

#include <bit>
#include <climits>

#include "runtime/options/message.h"

namespace odec {
namespace {

using VisitRun = std::function<void(std::int64_t run, const RunArrays& arrays, std::int64_t column)>;

// The runs at one place of all chains form a grid, which is solved along its longer side.
void solve_link(Execution& execution, const Batch& batch, std::int64_t link, const VisitRun& visit) {
  const auto [length, spacing] = *batch.chains;
  const std::int64_t block = length * spacing, blocks = batch.runs / block;
  const auto solve = [&](std::int64_t first, std::int64_t runs, std::int64_t step) {
    execution.visit_final_values(link * spacing + first, runs, step,
                                 [&](const Chunk& chunk, const RunArrays& arrays) {
                                   for (std::int64_t column = 0; column < chunk.runs; ++column)
                                     visit(chunk.first_run + column * step, arrays, column);
                                 });
  };
  for (std::int64_t i = 0; i < std::min(blocks, spacing); ++i)
    spacing >= blocks ? solve(i * block, spacing, 1) : solve(i, blocks, block);
}

// What the batch gives to the states of a run.
void copy_given_states(const Job& job, const RunArrays& arrays, std::int64_t column,
                       std::span<const int> state_of, double* out) {
  for (const auto& [target, value] : job.batch.fixed)
    if (state_of[target] >= 0) out[state_of[target]] = value;
  for (std::int64_t row = 0; row < std::ssize(job.batch.varied); ++row)
    for (const int target : job.batch.varied[row].targets)
      if (state_of[target] >= 0) out[state_of[target]] = arrays.varied.at(row, column);
}

}  // namespace

std::shared_ptr<std::vector<double>> solve_chains(Job job, DeviceContexts contexts, Timing& timing) {
  const std::vector<std::string>& labels = job.manifest().states.labels;
  const std::int64_t states = std::ssize(labels);
  const auto [length, spacing] = *job.batch.chains;
  if (job.batch.runs > INT_MAX / std::max<std::int64_t>(states, 1))
    throw option_error(
        "--carry keeps the states of all runs, and they are more than the limit of 2^31 values");
  std::vector<int> state_of(job.names.manifest().settable.size(), -1);
  for (int state = 0; state < states; ++state)
    state_of[job.names.require(flag_name("carry"), labels[state]).at(0)] = state;
  job.data.predictions = {};
  resolve(job);
  // An implicit method steps more carefully where its dense output is read.
  const bool records = job.options.save_every || job.options.save_at || job.arguments.windows > 0;
  job.arguments.windows = records ? -1 : 0;
  job.arguments.rows = 0;
  job.solved.summaries.shape[0] = job.solved.series.shape[0] = 0;

  const auto carried =
      std::make_shared<std::vector<double>>(job.batch.runs * states, std::bit_cast<double>(abi::left_alone));
  const auto pass_on = [&](std::int64_t run, const RunArrays& arrays, std::int64_t column) {
    for (std::int64_t state = 0; state < states && length > 1; ++state)
      (*carried)[(run + spacing) * states + state] = arrays.final.at(state, column);
  };
  const auto start = WallClock::now();
  {
    Execution first(job, plan_chunks(job, contexts), contexts, nullptr);
    solve_link(first, job.batch, 0, [&](std::int64_t run, const RunArrays& arrays, std::int64_t column) {
      copy_given_states(job, arrays, column, state_of, carried->data() + run * states);
      pass_on(run, arrays, column);
    });
  }
  job.carried = carried;
  Execution later(job, plan_chunks(job, contexts), contexts, nullptr);
  for (std::int64_t link = 1; link + 1 < length; ++link) solve_link(later, job.batch, link, pass_on);
  timing.kernel_ms = timing.solve_ms = milliseconds(WallClock::now() - start);
  return carried;
}

}  // namespace odec
