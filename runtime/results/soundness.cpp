#include "runtime/results/soundness.h"

#include <algorithm>

#include "runtime/abi/columns.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

std::int64_t extent(const Array& array, std::size_t axis) {
  return axis < array.shape.size() ? array.shape[axis] : 0;
}

bool has_fitting_arrays(const Result& result) {
  struct Rule {
    const Array& array;
    bool is_needed;
    Type type;
    std::vector<std::int64_t> shape;
  };
  const Names& names = result.names;
  const bool has_runs = std::ranges::any_of(
      run_arrays, [&](const RunArrayInfo& info) { return (result.*info.array).present(); });
  const bool has_series = result.series.present(), has_log = result.event_log.present();
  const std::int64_t runs = result.status.columns(), times = result.times.columns();
  const std::int64_t logged =
      std::clamp<std::int64_t>(extent(result.event_log, 1) - 2, 0, std::ssize(names.final));
  const Type real = result.final.type == Type::f32 ? Type::f32 : Type::f64;
  const Rule rules[] = {
      {result.status, has_runs, Type::u8, {runs}},
      {result.steps, has_runs, Type::i32, {runs}},
      {result.reached, has_runs, Type::f64, {runs}},
      {result.recording,
       has_series && result.times_are_relative,
       Type::f64,
       {extent(result.recording, 0) == 5 ? 5 : 2, runs}},
      {result.varied, has_runs, Type::f64, {std::ssize(names.varied), runs}},
      {result.final, has_runs, real, {std::ssize(names.final), runs}},
      {result.series, false, real, {times, std::ssize(names.series), runs}},
      {result.summaries, false, real, {extent(result.summaries, 0), std::ssize(names.summaries), runs}},
      {result.event_counts, has_log, Type::i32, {runs}},
      {result.event_log, false, Type::f64, {extent(result.event_log, 0), 2 + logged, runs}},
      {result.times, has_series, Type::f64, {times}},
      {result.run_numbers, false, Type::i64, {runs}},
      {result.predictions, false, real, {std::ssize(names.predictions), result.predictions.columns()}},
      {result.observed,
       result.predictions.present(),
       Type::f64,
       {1 + std::ssize(names.observed), result.observed.columns()}},
      {result.observed_rows, result.predictions.present(), Type::i32, {result.runs, 2}},
      {result.reduced, false, Type::f64, {std::ssize(names.reduced), std::ssize(names.statistics)}},
      {result.reduced_times, result.reduced.present(), Type::f64, {std::ssize(names.reduced)}}};
  return std::ranges::all_of(rules, [](const Rule& rule) {
    return rule.array.present() ? rule.array.type == rule.type && rule.array.shape == rule.shape
                                : !rule.is_needed;
  });
}

bool has_known_events(const Result& result) {
  const Array& log = result.event_log;
  for (std::int64_t run = 0; run < log.columns(); ++run)
    for (std::int64_t slot = 0; slot < elements<std::int32_t>(result.event_counts)[run]; ++slot) {
      const double event = slot < log.shape[0] ? log.at(slot * log.shape[1], run) : -1;
      const bool is_known = event >= 0 && event < static_cast<double>(result.names.events.size());
      if (!is_known) return false;
    }
  return true;
}

bool has_known_subjects(const Result& result) {
  if (result.ids.empty()) return true;
  if (result.runs < result.status.columns() || result.runs < 1 || result.runs % std::ssize(result.ids) != 0)
    return false;
  const Array& numbers = result.run_numbers;
  for (std::int64_t i = 0; i < numbers.columns(); ++i)
    if (numbers.at(0, i) < 0 || numbers.at(0, i) >= static_cast<double>(result.runs)) return false;
  return true;
}

bool has_known_observations(const Result& result) {
  if (!result.predictions.present()) return true;
  double total = 0;
  for (std::int64_t run = 0; run < result.runs; ++run) {
    const double begin = result.observed_rows.at(run, 0), end = result.observed_rows.at(run, 1);
    if (begin < 0 || end < begin || end > static_cast<double>(result.observed.columns())) return false;
    total += end - begin;
  }
  return total == static_cast<double>(result.predictions.columns()) && !result.run_numbers.present();
}

}  // namespace

bool is_sound(const Result& result) {
  for (const GroupedNames& list : grouped_names)
    if (!abi::groups_fit(result.groups.*list.groups, std::ssize(result.names.*list.labels))) return false;
  const Failures& failures = result.failures;
  const std::int64_t statuses = std::ssize(status_names());
  return std::ssize(failures.by_status) <= statuses && failures.first_status >= 0 &&
         failures.first_status < statuses && failures.first_values.size() <= result.names.varied.size() &&
         has_fitting_arrays(result) && has_known_events(result) && has_known_subjects(result) &&
         has_known_observations(result);
}

}  // namespace odec
