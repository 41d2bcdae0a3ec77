#include "runtime/options/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "odec/columns.h"
#include "odec/result.h"
#include "runtime/abi/steady_state.h"
#include "runtime/options/message.h"
#include "runtime/options/values.h"

namespace odec {
namespace {

template <class... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  if (!holds) throw option_error(pattern, arguments...);
}

void positive(std::string_view flag, std::optional<double> value) {
  if (value)
    require(*value > 0 && std::isfinite(*value), "{} must be a positive number, not {}", flag_name(flag),
            *value);
}

void not_negative(std::string_view flag, std::optional<double> value) {
  if (value)
    require(*value >= 0 && std::isfinite(*value), "{} must be finite and not negative, but is {}",
            flag_name(flag), *value);
}

void within(std::string_view flag, std::optional<std::int64_t> value, std::int64_t low, std::int64_t high) {
  if (value)
    require(*value >= low && *value <= high, "{} must be from {} to {}, not {}", flag_name(flag), low, high,
            *value);
}

void one_of(std::string_view flag, std::string_view value, std::span<const std::string_view> choices) {
  if (std::ranges::contains(choices, value)) return;
  throw option_error("{} takes {}, not `{}`{}", flag_name(flag), fmt::to_string(fmt::join(choices, ", ")),
                     value, did_you_mean(value, std::vector<std::string>(choices.begin(), choices.end())));
}

void check_sequence(std::string_view flag, std::string_view name, const Sequence& sequence) {
  require(sequence.size() >= 1 && sequence.size() <= run_limit, "{}{} needs from 1 to 2^48 values, not {}",
          flag_name(flag), name, sequence.size());
  if (sequence.kind == Sequence::Kind::list) return;
  require(sequence.values.size() == 2 && std::isfinite(sequence.values[1] - sequence.values[0]),
          "{}{} needs two finite ends", flag_name(flag), name);
  const auto [low, high] = std::ranges::minmax(sequence.values);
  require(sequence.kind != Sequence::Kind::geomspace || low > 0 || high < 0,
          "{}{}: the ends of geomspace must have the same sign, and not be 0", flag_name(flag), name);
}

void check_sample(const Sample& sample) {
  require(std::isfinite(sample.b - sample.a), "--sample {}: the arguments must be finite", sample.name);
  if (sample.kind == Sample::Kind::normal || sample.kind == Sample::Kind::lognormal)
    require(sample.b >= 0, "--sample {}: the spread must not be negative", sample.name);
  else
    require(sample.a <= sample.b, "--sample {}: the lower end comes first", sample.name);
  require(sample.kind != Sample::Kind::loguniform || sample.a > 0,
          "--sample {}: the ends of loguniform must be positive", sample.name);
}

void check_steps(const Options& options) {
  const double duration = constant(options.duration).value_or(0),
               warmup = constant(options.warmup).value_or(0);
  require(std::isfinite(duration), "--duration must be finite or inf, but is {}", duration);
  not_negative("warmup", duration < 0 ? std::abs(warmup) : warmup);
  require(
      std::isfinite(constant(options.start).value_or(0)) && expression_of(options.start) != abi::until_rest,
      "--start must be finite");
  require(options.rtol > 0 && options.rtol < 1, "--rtol must lie between 0 and 1, not {}", options.rtol);
  for (const Assignment& atol : options.atol) not_negative("atol", atol.value);
  positive("dt", options.dt);
  not_negative("dt-min", options.dt_min);
  if (options.dt_max != INFINITY) positive("dt-max", options.dt_max);
  require(options.dt_min.value_or(0) <= options.dt_max.value_or(INFINITY),
          "--dt-min is larger than --dt-max");
  require(!options.fixed || options.dt, "--fixed needs the step: add --dt");
  within("max-steps", options.max_steps, 1, INT_MAX);
}

void check_batch(const Options& options) {
  for (const Assignment& set : options.set)
    require(!set.array || ColumnGroup{.shape = set.array->shape}.size() == std::ssize(set.array->values),
            "--set: the array for `{}` does not have as many values as its shape says", set.name);
  for (const Assignment& set : options.set)
    require(!set.name.empty(), "--set needs a name: write --set NAME={}", set.value);
  for (const Sweep& sweep : options.sweep)
    if (!sweep.on_gpu) check_sequence("sweep", " " + sweep.name, sweep.values);
  for (const Sweep& factors : options.scale)
    if (!factors.on_gpu) check_sequence("scale", " " + factors.name, factors.values);
  require(options.continue_from.empty() || options.branch_from.empty(),
          "give --continue-from or --branch-from, not both");
  require(options.carry.empty() || options.sensitivity.empty(),
          "--sensitivity cannot follow --carry from one run into the next");
  for (const Sample& sample : options.sample) check_sample(sample);
  within("runs", options.runs, 1, run_limit);
  require(!options.sobol || !options.sample.empty(), "--sobol needs something to draw: add --sample");
  constexpr std::string_view interpolations[] = {"linear", "cubic", "hold"};
  one_of("interpolate", options.interpolate, interpolations);
  require(!options.input.empty() || (!options.periodic && options.interpolate == "linear"),
          "--interpolate and --periodic need samples: add --input");
  for (const TableSource* table :
       {&options.table, &options.input, &options.doses, &options.observe, &options.records})
    require(table->file.empty() || table->columns.empty(), "give a table as a file or in memory, not both");
}

std::optional<double> number_in(const std::optional<Time>& time) {
  return time && std::holds_alternative<double>(*time) ? std::optional(std::get<double>(*time))
                                                       : std::nullopt;
}

void check_data(const Options& options) {
  require(options.records.empty() || (options.doses.empty() && options.observe.empty()),
          "--records holds the doses and the observations, so it cannot have --doses or --observe beside it");
  const bool prints = options.print == "observations";
  if (!prints && options.predict != true) return;
  const Message asking = prints ? message("--print observations") : message("--predict");
  require(!options.observe.empty() || !options.records.empty(), "{} needs rows: add --observe or --records",
          asking);
  require(options.predict != false, "--print observations needs the predictions; leave out --predict");
  require(options.reduce.empty() && !options.keep_best,
          "{} keeps every run's rows, so it cannot have --reduce or --keep-best", asking);
}

void check_recording(const Options& options) {
  positive("save-every", number_in(options.save_every));
  positive("summary-every", number_in(options.summary_every));
  positive("sample-every", number_in(options.sample_every));
  if (options.save_at) check_sequence("save-at", "", *options.save_at);
  require(!options.save_at || !options.save_every, "give --save-every or --save-at, not both");
  for (const Statistic& statistic : options.reduce)
    require(statistic.level >= 0 && statistic.level <= 1, "--reduce {}: the level must be from 0 to 1",
            statistic.name);
  within("keep-best", options.keep_best, 1, 100'000'000);
  require(options.reduce.empty() || options.keep_best || !options.log_events,
          "--reduce keeps no events of single runs; leave out --log-events");
  require(options.by.empty() || options.keep_best, "--by needs --keep-best");
  require(!options.keep_best || options.chunk_axis != "time",
          "--keep-best needs whole runs, so it cannot have --chunk-axis time");
}

void check_gradient(const Options& options) {
  constexpr std::string_view modes[] = {"auto", "forward", "reverse"};
  if (!options.gradient_mode.empty()) one_of("gradient-mode", options.gradient_mode, modes);
  require(options.gradient_mode != "reverse" || (!options.summary_every && !options.sample_every),
          "reverse mode cannot do --summary-every or --sample-every; leave out --gradient-mode");
}

void check_steady_states(const Options& options) {
  require(options.warmup_set.empty() || options.warmup, "--warmup-set needs a warm-up: add --warmup");
  if (expression_of(options.duration) != abi::until_rest) return;
  require(constant(options.warmup).value_or(0) == 0,
          "--duration inf holds time, so its --warmup must be inf or periodic(P)");
  require(!options.save_every && !options.save_at,
          "--duration inf gives only final values; leave out --save-every and --save-at");
}

void check_output(const Options& options) {
  constexpr std::string_view axes[] = {"auto", "run", "time"};
  one_of("chunk-axis", options.chunk_axis, axes);
  constexpr std::string_view targets[] = {"gpu", "cpu", "gpu,cpu", "cpu,gpu"};
  if (!options.target.empty()) one_of("target", options.target, targets);
  within("threads", options.threads, 1, 4096);
  within("block-size", options.block_size, 32, 1024);
  require(options.block_size.value_or(32) % 32 == 0, "--block-size must be a multiple of 32");
  within("resident-warps", options.resident_warps, 1, 64);
  within("repeat", options.repeat, 1, INT_MAX);
  if (const auto& memory = options.memory)
    require(memory->amount > 0 && memory->amount <= (memory->is_share ? 1 : 0x1p60),
            "--memory must be above 0, and at most 100%");
  constexpr std::string_view file_types[] = {".csv", ".tsv", ".npy", ".npz"};
  require(!std::ranges::contains(file_types, options.output.extension().native()),
          "-o DIR names a folder, not a file like {}; for one table as CSV, use --print",
          options.output.native());
  require(!options.resume || !options.output.empty(), "--resume needs the result folder: add -o DIR");
  require(!options.resume || !options.force, "give --resume or --force, not both");
  require(options.team.size == 1 || !options.output.empty(),
          "several processes need a result folder to share: add -o DIR");

  if (!options.print.empty()) one_of("print", options.print, table_names);
  require(options.print != "series" || options.save_every || options.save_at,
          "--print series needs times: add --save-every or --save-at");
  require(options.print != "reduced" || !options.reduce.empty(),
          "--print reduced needs statistics: add --reduce");
  require(options.reduce.empty() || options.keep_best ||
              (options.print != "series" && options.print != "summaries" && options.print != "events"),
          "--reduce keeps no {} of single runs; use --print reduced", options.print);
}

}  // namespace

std::string expression_of(const std::optional<Time>& time) {
  if (!time) return "";
  if (const auto* text = std::get_if<std::string>(&*time)) return *text;
  return std::string(std::get<double>(*time) == INFINITY ? abi::until_rest : "");
}

std::optional<double> constant(const std::optional<Time>& time) {
  const double* number = time ? std::get_if<double>(&*time) : nullptr;
  return number != nullptr && *number != INFINITY ? std::optional(*number) : std::nullopt;
}

Options keeping_all_in_memory(Options options) {
  for (const std::string_view flag : {"output", "resume", "force", "print", "reduce", "keep-best", "by",
                                      "log-events", "predict", "verify", "profile", "repeat"})
    find_flag(flag).reset(options);
  options.team = {};
  return options;
}

void check_options(const Options& options) {
  check_steps(options);
  check_batch(options);
  check_data(options);
  check_recording(options);
  check_gradient(options);
  check_steady_states(options);
  check_output(options);
}

}  // namespace odec
