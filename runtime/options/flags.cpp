// The table of flags. The command line, Python's keywords and the settings in a result all come from it.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "odec/options.h"
#include "runtime/options/message.h"
#include "runtime/options/values.h"

namespace odec {
namespace {

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;

template <class T>
Setting show(const T& value) {
  if constexpr (std::is_same_v<T, Time>) {
    return std::visit([](const auto& given) { return Setting(given); }, value);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return std::to_string(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (is_list<T>) {
    std::vector<std::string> texts;
    texts.reserve(value.size());
    for (const auto& item : value) texts.push_back(to_text(item));
    return texts;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? show(*value) : Setting();
  } else {
    const std::string text = to_text(value);
    return text.empty() ? Setting() : text;
  }
}

template <class T>
void parse(const Flag& flag, const ValueReader& reader, std::string_view text, T& field) try {
  if constexpr (is_list<T>) {
    T items;
    for (const std::string& item :
         flag.value.ends_with(",…") ? split_list(text) : std::vector{std::string(text)})
      reader.read(item, items.emplace_back());
    if constexpr (std::is_same_v<T, std::vector<Assignment>>)
      if (std::ranges::count(items, "", &Assignment::name) > 1)
        throw UserError("values are not matched by their order; write NAME=VALUE for each");
    field.append_range(items);
  } else {
    reader.read(text, field);
  }
} catch (const UserError& error) {
  throw option_error("{} '{:.100}': {}", flag_name(flag.name), text, error.what());
}

// A value that is described as ending in ",…" is split at its commas.
template <auto field>
constexpr Flag flag(std::string_view group, std::string_view name, std::string_view value,
                    std::string_view help) {
  return {.name = name,
          .value = value,
          .help = help,
          .group = group,
          .changes_result = group != "Resources" && group != "Output",
          .repeatable = is_list<std::remove_cvref_t<decltype(std::declval<Options>().*field)>>,
          .parse = [](const Flag& self, Options& options,
                      std::string_view text) { parse(self, ValueReader(options), text, options.*field); },
          .reset = [](Options& options) { options.*field = Options().*field; },
          .show = [](const Options& options) { return show(options.*field); }};
}

// clang-format off
constexpr Flag table[] = {
    flag<&Options::accept_unit_mismatch>("Model", "accept-unit-mismatch", "", "Pass numbers unchanged between CellML units of different dimensions"),

    flag<&Options::duration>("Time", "duration", "T", "How long to record, backwards if negative; may use parameters. With inf, finds the rest point"),
    flag<&Options::start>("Time", "start", "T0", "When the runs start (0)"),
    flag<&Options::warmup>("Time", "warmup", "W", "How long to integrate before recording (0); inf or periodic(P) starts from a steady state"),
    flag<&Options::warmup_set>("Time", "warmup-set", "NAME=V,…", "A value that holds during the warm-up only; may use parameters"),

    flag<&Options::set>("Batch", "set", "NAME=V,…", "A parameter, initial value or constant for all runs; an array as [1,2] or load(FILE)"),
    flag<&Options::sweep>("Batch", "sweep", "NAME=VALUES", "1,2,5, linspace(a,b,n) or geomspace(a,b,n); several make a grid"),
    flag<&Options::table>("Batch", "table", "FILE", "One run for each row of a .csv, .tsv or .npz file"),
    flag<&Options::ignore>("Batch", "ignore", "NAME,…", "Columns to skip, in any table"),
    flag<&Options::sample>("Batch", "sample", "NAME=DIST,…", "uniform(a,b), loguniform(a,b), normal(mean,sd) or lognormal(mu,sigma)"),
    flag<&Options::correlate>("Batch", "correlate", "NAME,NAME=R", "The correlation between two sampled values"),
    flag<&Options::runs>("Batch", "runs", "N", "How many runs, or how many for each point of a grid"),
    flag<&Options::seed>("Batch", "seed", "S", "Selects the random numbers (0)"),
    flag<&Options::sobol>("Batch", "sobol", "", "Draw the samples from a Sobol sequence"),
    flag<&Options::continue_from>("Batch", "continue-from", "DIR", "Go on from the end of an earlier result"),
    flag<&Options::branch_from>("Batch", "branch-from", "DIR", "Go on from each run of an earlier result, under each run of this batch"),
    flag<&Options::scale>("Batch", "scale", "NAME=VALUES", "An axis of factors on the value that NAME has otherwise"),
    flag<&Options::carry>("Batch", "carry", "NAME", "Along this sweep, start each run from the final states of the one before"),
    flag<&Options::vary>("Batch", "vary", "NAME,…", "Keep these settable, even if this job leaves them alone"),

    flag<&Options::input>("Forcing", "input", "FILE", "Samples of the model's inputs: columns t, their names, and optionally id or run"),
    flag<&Options::interpolate>("Forcing", "interpolate", "KIND", "Between samples: linear (default), cubic or hold"),
    flag<&Options::periodic>("Forcing", "periodic", "", "Repeat the samples"),
    flag<&Options::doses>("Forcing", "doses", "FILE", "Columns t, state, amount, and optionally duration, and id or run"),

    flag<&Options::observe>("Data", "observe", "FILE", "Columns t, one for each `observe` statement, and optionally id or run"),
    flag<&Options::records>("Data", "records", "FILE", "Doses, observations and covariates in NONMEM's form"),
    flag<&Options::predict>("Data", "predict", "", "Keep the saved names at each observation, however many there are"),

    flag<&Options::save>("Recording", "save", "NAME,…", "States, named expressions and NAME=EXPR to record (all states)"),
    flag<&Options::save_every>("Recording", "save-every", "D", "Record at 0, D, 2D, … after the warm-up; may use parameters"),
    flag<&Options::save_at>("Recording", "save-at", "TIMES", "Record at these absolute times"),
    flag<&Options::summary>("Recording", "summary", "[NAME=]SPEC", "A value for each run, such as max(x)"),
    flag<&Options::summary_every>("Recording", "summary-every", "W", "Summarise windows of this length"),
    flag<&Options::sample_every>("Recording", "sample-every", "D", "Summarise samples, not the continuous solution"),
    flag<&Options::sensitivity>("Recording", "sensitivity", "NAME,…", "Add derivatives by these parameters and initial values"),
    flag<&Options::gradient>("Recording", "gradient", "NAME", "Keep only the derivatives of this summary or final value"),
    flag<&Options::gradient_mode>("Recording", "gradient-mode", "MODE", "How to compute them: auto, forward or reverse"),
    flag<&Options::log_events>("Recording", "log-events", "", "Keep every firing of a named event"),
    flag<&Options::reduce>("Recording", "reduce", "STAT,…", "Keep only mean, std, min, max, median, quantile(q) or count across the runs"),
    flag<&Options::keep_best>("Recording", "keep-best", "K", "Keep only the K runs with the smallest summary"),
    flag<&Options::by>("Recording", "by", "NAME", "The summary that --keep-best compares"),

    flag<&Options::method>("Accuracy", "method", "M", "auto, or a name from --list-methods"),
    flag<&Options::controller>("Accuracy", "controller", "C", "Step control: i, pi, pid or predictive"),
    flag<&Options::precision>("Accuracy", "precision", "P", "f64 (default) or f32"),
    flag<&Options::rtol>("Accuracy", "rtol", "X", "Relative tolerance (1e-6)"),
    flag<&Options::atol>("Accuracy", "atol", "[NAME=]X,…", "Absolute tolerance; by default it follows each state's scale"),
    flag<&Options::dt>("Accuracy", "dt", "H", "The fixed step, or an adaptive method's first"),
    flag<&Options::fixed>("Accuracy", "fixed", "", "Take fixed steps of --dt with any method"),
    flag<&Options::dt_min>("Accuracy", "dt-min", "H", "A run fails if it needs a shorter step"),
    flag<&Options::dt_max>("Accuracy", "dt-max", "H", "The longest step"),
    flag<&Options::max_steps>("Accuracy", "max-steps", "N", "A run fails after this many attempts (1e7 for adaptive steps)"),

    flag<&Options::device>("Resources", "device", "D", "auto, cpu, gpu, gpu:N, or all for every GPU"),
    flag<&Options::threads>("Resources", "threads", "N", "CPU threads (all)"),
    flag<&Options::memory>("Resources", "memory", "SIZE", "Working memory on each device, such as 64MiB or 50%"),
    flag<&Options::chunk_axis>("Resources", "chunk-axis", "AXIS", "Split a large batch by run or by time (auto)"),
    flag<&Options::block_size>("Resources", "block-size", "N", "GPU threads in a block"),
    flag<&Options::resident_warps>("Resources", "resident-warps", "N", "A cap on the warps of each GPU multiprocessor"),
    flag<&Options::target>("Resources", "target", "T", "gpu or cpu: the same as --device, for commands shared with odec"),
    flag<&Options::arch>("Resources", "arch", "sm_N", "Compile for an older GPU than this one"),
    flag<&Options::isa>("Resources", "isa", "ISA", "Compile for avx512, avx2, sse2 or neon (the best at hand)"),
    flag<&Options::max_registers>("Resources", "max-registers", "N", "A cap on a GPU thread's registers"),
    flag<&Options::plain_layout>("Resources", "plain-layout", "", "One GPU thread for each run, without shared memory"),

    flag<&Options::output>("Output", "output", "DIR", "Write a result folder"),
    flag<&Options::resume>("Output", "resume", "", "Finish an interrupted result"),
    flag<&Options::force>("Output", "force", "", "Replace an existing result"),
    flag<&Options::print>("Output", "print", "TABLE", "Print final, series, summaries, observations, events or reduced as CSV"),
    flag<&Options::dry_run>("Output", "dry-run", "", "Print shapes, sizes, chunks and method, and solve nothing"),
    flag<&Options::tune>("Output", "tune", "", "Race methods and launch shapes on part of the batch, and print the flags that won"),
    flag<&Options::verify>("Output", "verify", "", "Solve some runs again far more accurately, and report each output's error"),
    flag<&Options::profile>("Output", "profile", "", "Report where the time goes"),
    flag<&Options::repeat>("Output", "repeat", "N", "Solve N times and report the best times"),
};
// clang-format on

// What other solvers call an option.
constexpr std::pair<std::string_view, std::string_view> foreign_flags[] = {
    {"t-span", "duration"}, {"tspan", "duration"}, {"t-end", "duration"}, {"tmax", "duration"},
    {"t-eval", "save-at"},  {"y0", "set"},         {"x0", "set"},         {"args", "set"},
    {"params", "set"},      {"reltol", "rtol"},    {"abstol", "atol"},    {"max-step", "dt-max"},
    {"first-step", "dt"},   {"solver", "method"}};

}  // namespace

std::span<const Flag> flags() { return table; }

const Flag& find_flag(std::string_view name) {
  const auto same = [](char given, char known) { return given == known || (given == '_' && known == '-'); };
  for (const Flag& known : table)
    if (std::ranges::equal(name, known.name, same)) return known;
  for (const auto& [foreign, ours] : foreign_flags)
    if (std::ranges::equal(name, foreign, same))
      throw option_error("there is no option `{}`; for that, use {}", name, flag_name(ours));
  std::vector<std::string> names;
  for (const Flag& known : table) {
    names.emplace_back(known.name);
    if (name.contains('_')) std::ranges::replace(names.back(), '-', '_');
  }
  const std::string suggestion = did_you_mean(name, names);
  throw option_error("there is no option `{}`{}", name,
                     suggestion.empty() ? message("; a parameter or a state gets its value from --set")
                                        : message("{}", suggestion));
}

std::string list_methods(const Options& options) { return Compiler(options).run({"--list-methods"}); }

}  // namespace odec
