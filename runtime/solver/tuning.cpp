// A few runs are solved far more tightly than the job asks, and the job's own error against them is the bar.
// Each method gets the loosest tolerance that clears it, and is then timed on enough runs to fill the device.
// The winner goes on through the launch shapes, one flag at a time.
#include "runtime/solver/tuning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/options/check.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

constexpr std::int64_t judged_runs = 128;
// A timed trial grows until its kernels take this long, or its result this many bytes.
constexpr double trial_ms = 20;
constexpr double most_result_bytes = 0x1p30;
// The reference's tolerance is this share of the job's, but no tighter than is worth its rounding.
constexpr double reference_tightening = 1e-4, tightest_reference_rtol = 1e-14;
// A smaller gain may be chance.
constexpr double clear_gain = 0.95;
// Beyond this the runs have parted from the reference, as chaotic ones do, and errors compare nothing.
constexpr double largest_telling_error = 0.05;

constexpr std::string_view methods[] = {"bs3",     "tsit5",    "vern7",    "dop853",   "taylor6",
                                        "taylor8", "taylor10", "taylor12", "taylor16", "taylor20",
                                        "rodas3p", "rodas4p",  "rodas5p",  "rodas5pe", "radau5"};

struct TooSlow {};

struct Candidate {
  Options options;
  TunedSettings changes;  // that make the job's options into these
  double milliseconds = 0;

  void set(std::string_view flag, const std::string& text) {
    find_flag(flag).reset(options);
    set_option(options, flag, text);
    changes.emplace_back(flag, text);
  }
};

// The absolute tolerances keep their proportion.
Candidate with_tolerance(Candidate candidate, double factor) {
  if (factor == 1) return candidate;
  candidate.set("rtol", fmt::format("{:.2g}", candidate.options.rtol * factor));
  std::vector<std::string> atols;
  atols.reserve(candidate.options.atol.size());
  for (const auto& [name, value, array] : candidate.options.atol)
    atols.push_back(fmt::format("{}{}{:.2g}", name, name.empty() ? "" : "=", value * factor));
  if (!atols.empty()) candidate.set("atol", fmt::to_string(fmt::join(atols, ",")));
  return candidate;
}

// Raises each run's error to that of its worst value here, relative to the largest one of the same name.
void compare(const Array& values, const Array& truth, std::int64_t names, std::vector<double>& errors) {
  for (std::int64_t name = 0; name < names; ++name) {
    double scale = 0;
    for (std::int64_t row = name; row < truth.rows(); row += names)
      for (std::int64_t run = 0; run < truth.columns(); ++run)
        scale = std::fmax(scale, std::abs(truth.at(row, run)));
    for (std::int64_t row = name; row < truth.rows(); row += names)
      for (std::int64_t run = 0; run < truth.columns(); ++run) {
        const double value = values.at(row, run), right = truth.at(row, run);
        if (std::isnan(right) || value == right) continue;
        const double error = std::abs(value - right) / scale;
        errors[run] = std::isnan(error) ? INFINITY : std::max(errors[run], error);
      }
  }
}

// That of a run near the worst.
double error_of(const Result& result, const Result& truth) {
  std::vector<double> errors(truth.runs);
  compare(result.final, truth.final, std::ssize(truth.names.final), errors);
  compare(result.series, truth.series, std::ssize(truth.names.series), errors);
  compare(result.summaries, truth.summaries, std::ssize(truth.names.summaries), errors);
  std::ranges::sort(errors);
  constexpr std::size_t percentile = 95;
  return errors[errors.size() * percentile / 100];
}

class Race {
 public:
  Race(Options options, const TuningProblem& problem, const TuningLog& report)
      : problem_(problem), report_(report), given_{std::move(options)} {
    const Result judged = on_host(solve(given_.options, judged_runs));
    const double bytes_per_run = bytes_of(judged) / static_cast<double>(judged.runs);
    const auto most =
        std::min(problem.runs, std::max(judged_runs, std::lround(most_result_bytes / bytes_per_run)));
    Result trial = time(given_, trial_runs_ = std::min(most, problem.width));
    while (given_.milliseconds < trial_ms && trial_runs_ < most)
      trial = time(given_, trial_runs_ = std::min(most, 4 * trial_runs_));
    rounds_ = std::lround(std::clamp(2 * trial_ms / trial.timing.solve_ms, 2.0, 100.0));
    trial = time(given_, trial_runs_);
    failures_ = trial.failures.count;
    best_ = given_;
    say(fmt::format("{:10.3f} ms  as given, with {}, on {} of {} runs", given_.milliseconds, trial.method,
                    trial.runs, problem.runs));
    const Options& job = given_.options;
    if (problem.can_compile && problem.is_adaptive && !job.fixed &&
        (job.method.empty() || job.method == "auto"))
      race_methods(judged, trial.timing.solve_ms);
  }

  void race_values(std::string_view flag, std::initializer_list<int> values) {
    if (!std::holds_alternative<std::monostate>(find_flag(flag).show(given_.options))) return;
    const Candidate leader = best_;
    for (const int value : values) {
      Candidate candidate = leader;
      candidate.set(flag, fmt::to_string(value));
      attempt(candidate, [&] { time_and_rank(candidate); });
    }
  }

  void race_plain_layout() {
    if (given_.options.plain_layout) return;
    Candidate candidate = best_;
    candidate.set("plain-layout", "true");
    attempt(candidate, [&] { time_and_rank(candidate); });
  }

  TunedSettings finish() const {
    say(best_.changes.empty() ? "nothing was clearly faster than the job as given"
                              : fmt::format("the winner is {:.2f} times as fast as the job as given",
                                            given_.milliseconds / best_.milliseconds));
    return best_.changes;
  }

 private:
  void say(std::string_view line) const {
    if (report_) report_(line);
  }

  Result solve(Options options, std::int64_t runs) const {
    options.on_progress = [this, outer = options.on_progress](const Progress& progress) {
      if (outer) outer(progress);
      if (1000 * progress.seconds > patience_ms_) throw TooSlow();
    };
    return problem_.solve(options, runs);
  }

  Result time(Candidate& candidate, std::int64_t runs) const {
    Options options = candidate.options;
    options.repeat = rounds_;
    Result result = solve(options, runs);
    candidate.milliseconds = result.timing.kernel_ms;
    return result;
  }

  void attempt(const Candidate& candidate, const std::function<void()>& trial) const {
    const auto drop = [&](std::string_view why) {
      say(fmt::format("{:>13}  {}", why, as_flags(candidate.changes)));
    };
    try {
      trial();
    } catch (const TooSlow&) {
      drop("too slow");
    } catch (const UserError&) {
      drop("unsuitable");
    }
  }

  void time_and_rank(Candidate& candidate) {
    if (time(candidate, trial_runs_).failures.count > failures_) throw UserError("more runs fail");
    say(fmt::format("{:10.3f} ms  {}", candidate.milliseconds, as_flags(candidate.changes)));
    if (candidate.milliseconds < clear_gain * best_.milliseconds) best_ = candidate;
  }

  void race_methods(const Result& judged, double given_ms) {
    Candidate tight = with_tolerance(
        given_, std::clamp(tightest_reference_rtol / given_.options.rtol, reference_tightening, 1.0));
    tight.options.precision = "f64";
    const Result truth = on_host(problem_.solve(tight.options, judged_runs));
    const double rounding = judged.final.type == Type::f32 ? 1e-6 : 1e-14;
    const double bar = std::max(error_of(judged, truth), rounding);
    if (bar > largest_telling_error)
      return say(
          "the result changes wholly with the tolerance, so methods cannot be compared; try a shorter run");
    say(fmt::format("the error to match is {:.2g}", bar));
    // An explicit method could take hours on a stiff model.
    constexpr double most_slowdown = 4, ms_for_allocating = 600;
    patience_ms_ = most_slowdown * given_ms + ms_for_allocating;
    for (const std::string_view method : methods) {
      Candidate candidate = given_;
      candidate.set("method", std::string(method));
      attempt(candidate, [&] { time_and_rank(candidate = loosest(candidate, truth, bar)); });
    }
    patience_ms_ = INFINITY;
  }

  // Goes up from a tolerance that clears the bar, so that a lucky one among looser ones does not count.
  Candidate loosest(const Candidate& candidate, const Result& truth, double bar) const {
    // Levels are quarters of a decade.
    constexpr int tightest_level = -12, loosest_level = 8;
    const auto at = [&](int level) { return with_tolerance(candidate, std::pow(10, level / 4.0)); };
    const auto clears = [&](int level) {
      const Options options = at(level).options;
      return options.rtol < 0.1 && error_of(on_host(solve(options, judged_runs)), truth) <= bar;
    };
    int level = 0;
    while (!clears(level))
      if (--level < tightest_level) throw UserError("no tolerance is tight enough");
    while (level >= 0 && level < loosest_level && clears(level + 1)) ++level;
    return at(level);
  }

  const TuningProblem& problem_;
  const TuningLog& report_;
  Candidate given_, best_;
  std::int64_t trial_runs_ = 0;
  std::int64_t rounds_ = 2;
  std::int64_t failures_ = 0;
  double patience_ms_ = INFINITY;
};

}  // namespace

std::string as_flags(const TunedSettings& settings) {
  std::vector<std::string> words;
  for (const auto& [flag, text] : settings) {
    const bool has_names = text.contains('=');
    words.push_back("--" + flag);
    if (!find_flag(flag).value.empty())
      words.push_back(has_names ? "'" + replaced(text, "'", "'\\''") + "'" : text);
  }
  return fmt::to_string(fmt::join(words, " "));
}

TunedSettings race(Options options, const TuningProblem& problem, const TuningLog& report) {
  Race race(keeping_all_in_memory(std::move(options)), problem, report);
  if (problem.is_on_gpu) {
    if (problem.can_compile) {
      race.race_plain_layout();
      race.race_values("max-registers", {64, 96, 128, 168});
    }
    race.race_values("resident-warps", {4, 6, 8, 12, 16, 24, 32, 64});
    race.race_values("block-size", {32, 128, 256});
  }
  return race.finish();
}

}  // namespace odec
