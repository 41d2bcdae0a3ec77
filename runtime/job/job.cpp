#include "runtime/job/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "compiler/support/spelling.h"
#include "runtime/job/array_values.h"
#include "runtime/job/backward.h"
#include "runtime/job/sequences.h"
#include "runtime/options/check.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

constexpr std::int64_t event_limit = 10'000'000;
constexpr std::int64_t save_at_limit = 100'000'000;
// With --reduce, a batch up to this size still has its final values.
constexpr std::int64_t reduced_final_limit = 100'000;

double number_of(std::string_view flag, const std::optional<Time>& time, const std::string& compiled,
                 double otherwise) {
  if (constant(time) && !compiled.empty())
    throw option_error("the program was compiled with {} '{}', so that cannot be given now", flag_name(flag),
                       compiled);
  return constant(time).value_or(otherwise);
}

void resolve_times(Job& job) {
  const Options& options = job.options;
  const abi::Manifest& manifest = job.manifest();
  abi::SolveArguments& arguments = job.arguments;
  if (!options.duration && !job.data.duration && !manifest.default_duration && manifest.duration.empty())
    throw option_error("say how long to integrate: add --duration T");
  arguments.start = number_of("start", options.start, manifest.start,
                              job.batch.start.value_or(manifest.default_start.value_or(0)));
  arguments.warmup =
      number_of("warmup", options.warmup, manifest.warmup, manifest.default_warmup.value_or(0));
  arguments.duration = number_of("duration", options.duration, manifest.duration,
                                 job.data.duration.value_or(manifest.default_duration.value_or(0)));
  arguments.start = job.directed(arguments.start);
  arguments.warmup = std::abs(arguments.warmup);
  arguments.duration = job.directed(arguments.duration);
  const double begin = arguments.start + arguments.warmup, end = begin + arguments.duration;
  if (!std::isfinite(end))
    throw option_error("--start, --warmup and --duration add up to more than a number can hold");
  // Until the runs have been surveyed, 1 stands for an expression.
  arguments.save_every =
      number_of("save-every", options.save_every, manifest.save_every, options.save_every ? 1 : 0);
  arguments.summary_every = number_of("summary-every", options.summary_every, manifest.summary_every,
                                      options.summary_every ? 1 : INFINITY);
  arguments.sample_every =
      number_of("sample-every", options.sample_every, manifest.sample_every, options.sample_every ? 1 : 0);
  if (!options.save_at) return;

  if (options.save_at->size() > save_at_limit)
    throw option_error("--save-at takes at most 1e8 times; use --save-every, or a summary");
  job.save_times = values_of(*options.save_at);
  for (double& time : job.save_times) time = job.directed(time);
  const double slack = abi::time_slack * std::max(std::abs(begin), std::abs(end));
  for (const double time : job.save_times)
    if (!std::isfinite(time) ||
        (!manifest.per_run_schedule() && (time < begin - slack || time > end + slack)))
      throw option_error(
          "--save-at: the time {} lies outside the recording, from {} to {}; these times are absolute",
          job.directed(time), job.directed(begin), job.directed(end));
}

void resolve_steps(Job& job) {
  const Options& options = job.options;
  abi::SolveArguments& arguments = job.arguments;
  const bool fixed = options.fixed || !job.manifest().adaptive;
  if (fixed && !options.dt)
    throw option_error("{} takes fixed steps; give their length with --dt", job.manifest().method);
  if (fixed && (arguments.warmup + arguments.duration) / *options.dt > INT_MAX)
    throw option_error("--dt {} needs more than the limit of 2^31 steps", *options.dt);
  arguments.dt = options.dt.value_or(0);
  arguments.dt_min = options.dt_min.value_or(0);
  arguments.dt_max = options.dt_max.value_or(INFINITY);
  arguments.fixed = options.fixed;
  // The default never cuts short the steps that --dt-max itself demands.
  const double demanded = (arguments.warmup + arguments.duration) / arguments.dt_max;
  arguments.max_steps = options.max_steps.value_or(
      fixed ? INT_MAX : static_cast<std::int64_t>(std::min<double>(default_max_steps + demanded, INT_MAX)));
}

// Fixed steps promise no accuracy.
void check_rtol(const Job& job) {
  const std::string& precision = job.manifest().precision;
  const double tightest = tightest_rtol_of(precision);
  if (job.options.rtol >= tightest || job.options.fixed || !job.manifest().adaptive) return;
  throw option_error("--rtol {} is finer than the numbers of {}, which lie {:.3g} apart; loosen it{}",
                     job.options.rtol, precision, tightest,
                     precision == "f32" ? message(", or use --precision f64") : message(""));
}

void resolve_tolerances(Job& job) {
  check_rtol(job);
  const abi::Columns& states = job.manifest().states;
  job.arguments.rtol = job.options.rtol;
  job.arguments.atol = NAN;
  for (const Assignment& atol : job.options.atol)
    if (atol.name.empty()) job.arguments.atol = atol.value;
  job.state_atol.assign(states.size(), job.arguments.atol);
  for (const auto& [name, value, array] : job.options.atol) {
    if (array) throw option_error("--atol takes single numbers");
    if (name.empty()) continue;
    const std::vector<int> named = states.find(name);
    for (const int state : named) job.state_atol[state] = value;
    if (named.empty())
      throw option_error("--atol: the model has no state `{}`{}", name, did_you_mean(name, states.labels));
  }
}

void resolve_summaries(Job& job) {
  const Options& options = job.options;
  const std::vector<std::string>& names = job.manifest().summaries.labels;
  const std::string_view needing = options.keep_best              ? "keep-best"
                                   : options.summary_every        ? "summary-every"
                                   : options.sample_every         ? "sample-every"
                                   : options.print == "summaries" ? "print"
                                                                  : "";
  if (names.empty() && !needing.empty())
    throw option_error("{}{} needs a summary: add one, such as --summary 'max(x)'", flag_name(needing),
                       needing == "print" ? " summaries" : "");
  const bool ranks_by_likelihood =
      options.by.empty() ? names.size() == 1 && names[0] == "loglik" : options.by == "loglik";
  if (options.keep_best && ranks_by_likelihood && job.manifest().reads_observations)
    throw option_error(
        "--keep-best keeps the smallest values; for the most likely runs, add --summary nll=-loglik and --by "
        "nll");
  if (!options.keep_best || (options.by.empty() && names.size() == 1)) return;
  job.by = std::ranges::find(names, options.by) - names.begin();
  if (job.by == std::ssize(names))
    throw option_error("--keep-best needs --by with one of the summaries: {}{}",
                       fmt::to_string(fmt::join(names, ", ")), did_you_mean(options.by, names));
}

std::int64_t checked_count(double count, std::string_view flag) {
  if (count > INT_MAX)
    throw option_error(
        "{0} asks for {1:.3g} values of each run, and the limit is 2^31; use a longer {0}, or "
        "summaries of the whole run",
        flag_name(flag), count);
  return static_cast<std::int64_t>(count);
}

}  // namespace

std::pair<Array, std::int64_t> Job::predictions_of(std::int64_t first_run, std::int64_t runs) const {
  const std::vector<std::int32_t>& ranges = time_tables[abi::prediction_table].ranges;
  Array part = data.predictions;
  part.stride = part.shape.back() = ranges[2 * (first_run + runs) - 1] - ranges[2 * first_run];
  return {part, ranges[2 * first_run]};
}

Array Job::room_for_predictions(std::int64_t runs) const {
  Array room = data.predictions;
  if (room.present()) room.stride = room.shape.back() = std::min(room.columns(), runs * data.most_rows);
  return room;
}

void resolve(Job& job) {
  if (job.manifest().is_backward) reverse_time_tables(job);
  job.matrices = replace_matrices(job.program, job.batch.matrices);
  resolve_times(job);
  resolve_steps(job);
  resolve_tolerances(job);
  resolve_summaries(job);
  if (logs_events(job.options) && job.manifest().events.empty())
    throw UserError(
        "only events with a name are logged, and the model has none; name one, as in `when spike: v > 0 {}`");
  job.arguments.periodic = job.options.periodic;
  // Steps count from 0 again in a continued run, which must not meet the same noise twice.
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  job.arguments.seed = job.options.seed + golden_ratio * static_cast<std::uint64_t>(job.batch.continuations);
  const double start = job.arguments.start + job.arguments.warmup;
  set_recording(
      job, job.manifest().per_run_schedule() ? Recording() : Recording{start, start, job.arguments.duration});
}

void set_recording(Job& job, const Recording& recording) {
  const Options& options = job.options;
  const abi::Manifest& manifest = job.manifest();
  abi::SolveArguments& arguments = job.arguments;
  job.recording = recording;
  arguments.rows = std::ssize(job.save_times);
  const auto intervals_in_a_run = [&](double& interval, const Recording::Interval& surveyed) {
    if (surveyed.longest == 0) return recording.duration / interval;
    interval = surveyed.longest;
    return surveyed.most_in_a_run;
  };
  if (options.save_every)
    arguments.rows = checked_count(
        std::floor(intervals_in_a_run(arguments.save_every, recording.saving) * (1 + abi::time_slack)) + 1,
        "save-every");
  const double windows =
      options.summary_every ? intervals_in_a_run(arguments.summary_every, recording.windows) : 1;
  arguments.windows =
      manifest.summaries.empty()
          ? 0
          : checked_count(std::max(1.0, std::ceil(windows * (1 - abi::time_slack))), "summary-every");
  if (options.sample_every)
    checked_count(intervals_in_a_run(arguments.sample_every, recording.sampling), "sample-every");
  if (options.keep_best && arguments.windows > 1)
    throw option_error("--keep-best compares one value for each run; leave out --summary-every");

  const Type real = manifest.precision == "f32" ? Type::f32 : Type::f64;
  const std::int64_t runs = job.batch.runs;
  job.solved = resized(
      {.status = {Type::u8, {runs}},
       .steps = {Type::i32, {runs}},
       .reached = {Type::f64, {runs}},
       .recording = manifest.per_run_schedule()
                        ? Array{Type::f64, {manifest.per_run_intervals() ? 5 : 2, runs}}
                        : Array(),
       .varied = {Type::f64, {std::ssize(job.batch.varied), runs}},
       .final = {real, {manifest.final.size(), runs}},
       .series = {real, {arguments.rows, arguments.rows > 0 ? manifest.series.size() : 0, runs}},
       .summaries = {real, {arguments.windows, manifest.summaries.size(), runs}},
       .event_counts = manifest.has(abi::Feature::event_log) ? Array{Type::i32, {runs}} : Array(),
       .event_log = logs_events(options)
                        ? Array{Type::f64, {arguments.event_capacity, 2 + manifest.states.size(), runs}}
                        : Array()},
      runs);
  const bool reduces = !options.reduce.empty();
  const bool keeps_runs =
      !options.keep_best && (!reduces || runs <= reduced_final_limit || options.print == "final");
  job.kept = keeps_runs ? job.solved : RunArrays();
  if (reduces) job.kept.series = job.kept.summaries = job.kept.event_log = {};
}

void set_event_capacity(Job& job, std::int64_t capacity) {
  if (capacity > event_limit)
    throw UserError(fmt::format(
        "a run has {} firings, and the log holds at most {}; shorten the run, or count them with a summary",
        capacity, event_limit));
  job.arguments.event_capacity = capacity;
  set_recording(job, job.recording);
}

}  // namespace odec
