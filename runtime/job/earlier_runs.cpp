#include "runtime/job/earlier_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/labels.h"
#include "compiler/support/text.h"
#include "runtime/job/continuation.h"
#include "runtime/options/check.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

bool is_given(const BatchBuilder& builder, const std::string& name) {
  const SettableNames::Match match = builder.names.find(name);
  const auto overlaps = [&](const auto& given) {
    return std::ranges::find_first_of(match, builder.names.find(given.name)) != match.end();
  };
  return !builder.is_left_alone(name) || std::ranges::any_of(builder.options.set, overlaps) ||
         std::ranges::any_of(builder.options.sample, overlaps);
}

// A result has NaN for a large matrix that was given as an array.
void take_over_value(BatchBuilder& builder, const Assignment& set) {
  const auto is_same = [&](const Assignment& own) { return replaced(own.name, "`", "") == set.name; };
  if (std::ranges::any_of(builder.options.set, is_same)) return;
  if (std::isnan(set.value))
    throw option_error(
        "the earlier result was solved with another `{0}`, which it does not hold; add --set {0}=…",
        set.name);
  if (builder.set_whole(set)) return;
  for (const int target : builder.names.find(set.name))
    if (builder.is_free(target)) builder.fix(target, set.value);
}

// What this job does not give itself is taken over. Each earlier run serves `period` adjacent ones.
void take_over(BatchBuilder& builder, const InputFiles::Earlier& earlier, std::span<const Varied> factors,
               std::string_view flag, std::int64_t period) {
  const SettableNames& names = builder.names;
  Batch& batch = builder.batch;
  const Result& result = earlier.result;
  const std::size_t own = batch.varied.size();
  // First, while `is_free` still tells what this job leaves alone.
  const std::vector<Varied> tangents = carried_sensitivities(
      earlier, builder.options, names, [&](const std::string& name) { return builder.is_left_alone(name); });
  const auto take = [&](const std::string& name, bool is_state, const double* values) {
    for (const int target : names.find(name))
      if (names.is_state(target) == is_state && builder.is_free(target))
        builder.vary({target}, Column{name, values, result.status.columns()}, flag_name(flag));
  };
  for (std::size_t i = 0; i < result.names.varied.size(); ++i)
    if (scaled_by(result.names.varied[i]).empty())
      take(result.names.varied[i], false, elements<double>(result.varied, i));
  batch.varied.append_range(factors);
  const std::vector<std::string>& labels = names.manifest().states.labels;
  const std::set<std::string_view> states(labels.begin(), labels.end());
  for (std::size_t i = 0; i < result.names.final.size(); ++i)
    if (states.contains(result.names.final[i])) take(result.names.final[i], true, earlier.final[i].data());
  batch.varied.append_range(tangents);
  for (Varied& taken : std::span(batch.varied).subspan(own)) taken.period = period;
  batch.continues_sensitivities = !tangents.empty();
  for (const Assignment& set : result.set) take_over_value(builder, set);
  if (std::ranges::none_of(result.names.final,
                           [&](const std::string& name) { return !names.find(name).empty(); }))
    throw option_error("{}: the earlier result has none of this model's states", flag_name(flag));
  if (!builder.options.start) batch.start = common_end(result, flag);
  batch.continuations = result.continuations + 1;
}

}  // namespace

std::vector<Varied> inherited_factors(BatchBuilder& builder, const Result& earlier) {
  const SettableNames& names = builder.names;
  std::vector<Varied> factors;
  for (std::size_t i = 0; i < earlier.names.varied.size(); ++i) {
    const std::string& label = earlier.names.varied[i];
    const std::string name = scaled_by(label);
    if (!name.empty() && !names.find(name).empty() && !names.is_state(names.find(name)[0]) &&
        !is_given(builder, name))
      factors.push_back({{},
                         Column{label, elements<double>(earlier.varied, i), earlier.status.columns()},
                         1,
                         builder.new_factor(name)});
  }
  return factors;
}

void continue_from(BatchBuilder& builder, const InputFiles::Earlier& earlier,
                   std::span<const Varied> factors) {
  Batch& batch = builder.batch;
  const Result& result = earlier.result;
  const std::int64_t runs = result.status.columns();
  if (batch.grid.empty() && runs > 1) {
    batch.grid = result.grid;
    if (runs != result.runs) batch.grid.assign(1, {"run", runs});
    batch.runs = runs;
  }
  if (runs != batch.runs && runs != 1)
    throw option_error(
        "--continue-from: the earlier result has {} runs, and this batch has {}; --branch-from continues "
        "each of those under each of these",
        runs, batch.runs);
  take_over_ids(result, batch.ids);
  take_over(builder, earlier, factors, "continue-from", 1);
}

// The earlier runs keep their axes if those still say what the runs have.
void branch_from(BatchBuilder& builder, const InputFiles::Earlier& earlier, std::span<const Varied> factors) {
  Batch& batch = builder.batch;
  const Result& result = earlier.result;
  const std::int64_t runs = result.status.columns(), branches = batch.runs;
  if (runs > run_limit / branches) throw UserError("the batch has more than the limit of 2^48 runs");
  branch_ids(result, batch.ids);
  const std::size_t own = batch.varied.size();
  take_over(builder, earlier, factors, "branch-from", branches);
  const auto is_inherited = [&](const Axis& axis) {
    return axis.name == "run" ||
           std::ranges::any_of(std::span(batch.varied).subspan(own), [&](const Varied& varied) {
             return std::get<Column>(varied.source).name == axis.name &&
                    (varied.factor.empty() || varied.factor == axis.name);
           });
  };
  const bool keeps_axes = runs == result.runs && std::ranges::all_of(result.grid, is_inherited);
  std::vector<Axis> slower = result.grid;
  if (!keeps_axes) slower.assign(1, {"run", runs});
  batch.grid.insert(batch.grid.begin(), slower.begin(), slower.end());
  batch.runs *= runs;
}

}  // namespace odec
