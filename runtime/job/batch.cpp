#include "runtime/job/batch.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/support/errors.h"
#include "compiler/support/labels.h"
#include "runtime/job/array_values.h"
#include "runtime/job/continuation.h"
#include "runtime/job/correlation.h"
#include "runtime/job/earlier_runs.h"
#include "runtime/job/subjects.h"

namespace odec {
namespace {

using Match = SettableNames::Match;

std::pair<decltype(Varied::source), std::int64_t> values_along(BatchBuilder& builder, const Sweep& sweep,
                                                               std::string_view flag) {
  if (!sweep.on_gpu) return {&sweep.values, sweep.values.size()};
  if (sweep.on_gpu->size == 0) throw option_error("{} {} has no values", flag_name(flag), sweep.name);
  builder.note_place(*sweep.on_gpu);
  return {*sweep.on_gpu, sweep.on_gpu->size};
}

void add_sweeps(BatchBuilder& builder) {
  for (const Sweep& sweep : builder.options.sweep) {
    const Match match = builder.names.require(flag_name("sweep"), sweep.name);
    const auto [source, size] = values_along(builder, sweep, "sweep");
    builder.vary(match, source, flag_name("sweep"));
    builder.add_axis(builder.names.label(match), size, 1);
  }
}

void add_factors(BatchBuilder& builder) {
  const SettableNames& names = builder.names;
  for (const Sweep& factors : builder.options.scale) {
    const auto [source, size] = values_along(builder, factors, "scale");
    const std::string label =
        builder.new_factor(names.label(names.require(flag_name("scale"), factors.name)));
    builder.batch.varied.push_back({{}, source, 1, label});
    builder.add_axis(label, size, 1);
  }
}

void add_samples(BatchBuilder& builder) {
  const Options& options = builder.options;
  if (options.runs) builder.add_axis("run", *options.runs, 0);
  std::vector<const Sample*> samples;
  std::vector<int> drawn;
  for (const Sample& sample : options.sample)
    for (const int element : builder.names.require(flag_name("sample"), sample.name)) {
      samples.push_back(&sample);
      drawn.push_back(element);
    }
  std::vector<std::vector<double>> weights = correlation_weights(options, builder.names, drawn);
  for (int i = 0; i < std::ssize(drawn); ++i)
    builder.vary({drawn[i]}, Draw{samples[i], i, std::move(weights[i])}, flag_name("sample"));
}

// A later value replaces an earlier one, and an element that varies overrides the value of its whole array.
void add_fixed(BatchBuilder& builder) {
  for (const Assignment& set : builder.options.set) {
    if (builder.set_whole(set)) continue;
    const Match match = builder.names.require(flag_name("set"), set.name);
    if (set.array && set.array->values.size() > 1 && match.size() == 1)
      throw option_error("--set: `{}` is a single value; values for many runs go in --sweep or --table",
                         set.name);
    if (set.array) check_shape(set.array->origin, set.array->shape, set.name, builder.names.shape_of(match));
    for (std::size_t i = 0; i < match.size(); ++i)
      if (!builder.is_varied(match[i]))
        builder.fix(match[i], set.array ? set.array->values[i] : set.value);
      else if (match.size() == 1)
        builder.refuse_twice(match[i], flag_name("set"));
  }
}

void add_chains(BatchBuilder& builder) {
  const Options& options = builder.options;
  const Match match = builder.names.find(options.carry);
  const std::string label = match.empty() ? options.carry : builder.names.label(match);
  const std::array names{label, factor_label({&label, 1}, 0)};
  for (const std::string& name : names) {
    std::int64_t spacing = 1;
    for (const Axis& axis : builder.batch.grid | std::views::reverse) {
      if (axis.name == name) return void(builder.batch.chains = Chains{axis.size, spacing});
      spacing *= axis.size;
    }
  }
  throw option_error("--carry {0}: the batch has no such axis; add --sweep {0}=VALUES", options.carry);
}

}  // namespace

Spread spread(const Batch& batch, std::int64_t most_runs) {
  if (batch.runs <= most_runs) return {batch.runs};
  std::int64_t step = (batch.runs - 1) / most_runs + 1;
  while (std::gcd(step, batch.runs / batch.grid[0].size) != 1) ++step;
  return {(batch.runs - 1) / step + 1, step};
}

void thin_out(Batch& batch, std::int64_t most_runs) {
  if (batch.runs <= most_runs) return;
  const auto [runs, step] = spread(batch, most_runs);
  batch.runs = runs;
  batch.step = step;
  batch.grid.assign(1, {"run", runs});
  batch.ids.clear();
}

Batch make_batch(const Options& options, const SettableNames& names, InputFiles& files) {
  files.ignore(options.ignore);
  const bool branches = !options.branch_from.empty();
  const ResultSource& source = branches ? options.branch_from : options.continue_from;
  if (names.manifest().history_record_bytes > 0 && (!source.empty() || !options.carry.empty()))
    throw option_error(
        "--continue-from, --branch-from and --carry cannot go on with a delay equation, since a result does "
        "not hold a run's past; use --warmup or events instead");
  if (names.manifest().has_delayed_events && (!source.empty() || !options.carry.empty()))
    throw option_error(
        "--continue-from, --branch-from and --carry cannot go on with delayed events, since a result does "
        "not hold those that still wait; use --warmup instead");
  const InputFiles::Earlier* earlier =
      source.empty() ? nullptr : &files.earlier(source, continuation_flag(options));
  BatchBuilder builder(options, names);
  add_table(builder, files);
  ForcingFiles forcing = read_forcing(options, names.manifest(), files);
  if (earlier == nullptr || earlier->result.ids.empty()) add_subjects(builder, forcing);
  const std::vector<std::string>& own_ids = builder.batch.ids;
  if (forcing.records)
    add_covariates(builder, *forcing.records,
                   own_ids.empty() && earlier != nullptr ? earlier->result.ids : own_ids);
  add_sweeps(builder);
  const auto inherited =
      earlier != nullptr ? inherited_factors(builder, earlier->result) : std::vector<Varied>();
  add_factors(builder);
  add_samples(builder);
  add_fixed(builder);
  if (earlier != nullptr) (branches ? branch_from : continue_from)(builder, *earlier, inherited);
  add_forcing(builder, std::move(forcing));
  if (!options.carry.empty()) add_chains(builder);
  return std::move(builder).finish();
}

}  // namespace odec
