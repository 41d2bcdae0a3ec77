// A few runs are solved far more tightly than the job asks, and the job's own error against them is the bar.
// Each method gets the loosest tolerance that clears it, and is then timed on enough runs to fill the device.
// The winner goes on through the launch shapes, one flag at a time.
#include "runtime/solver/tuning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

constexpr std::int64_t judged_runs = 128;
constexpr double heat_ms = 20;
constexpr double most_result_bytes = 0x1p30;
// A smaller gain may be chance.
constexpr double clear_gain = 0.95;
// Beyond this the runs have parted from the reference, as chaotic ones do, and errors compare nothing.
constexpr double largest_telling_error = 0.05;

constexpr std::string_view methods[] = {"bs3",     "tsit5",    "vern7",    "dop853",   "taylor6",
                                        "taylor8", "taylor10", "taylor12", "taylor16", "taylor20",
                                        "rodas3p", "rodas4p",  "rodas5p",  "radau5"};

struct TooSlow {};

struct Entrant {
  Options options;
  std::vector<std::string> flags;  // that make the job's options into these
  double milliseconds = 0;

  void set(std::string_view flag, const std::string& text) {
    find_flag(flag).reset(options);
    set_option(options, flag, text);
    flags.push_back(fmt::format("--{} {}{}{}", flag, quote_for(text), text, quote_for(text)));
  }
  static std::string_view quote_for(std::string_view text) {
    return text.find('=') != std::string_view::npos ? "'" : "";
  }
};

// The absolute tolerances keep their proportion.
Entrant with_tolerance(Entrant entrant, double factor) {
  if (factor == 1) return entrant;
  entrant.set("rtol", fmt::format("{:.2g}", entrant.options.rtol * factor));
  std::vector<std::string> atols;
  atols.reserve(entrant.options.atol.size());
  for (const auto& [name, value] : entrant.options.atol)
    atols.push_back(fmt::format("{}{}{:.2g}", name, name.empty() ? "" : "=", value * factor));
  if (!atols.empty()) entrant.set("atol", fmt::to_string(fmt::join(atols, ",")));
  return entrant;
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

// That of the run at the 95th percentile.
double error_of(const Result& result, const Result& truth) {
  std::vector<double> errors(truth.runs);
  compare(result.final, truth.final, std::ssize(truth.names.final), errors);
  compare(result.series, truth.series, std::ssize(truth.names.series), errors);
  compare(result.summaries, truth.summaries, std::ssize(truth.names.summaries), errors);
  std::ranges::sort(errors);
  return errors[errors.size() * 95 / 100];
}

class Race {
 public:
  Race(Options options, const Course& course, const Report& report)
      : course_(course), report_(report), given_{std::move(options)} {
    const Result judged = on_host(solve(given_.options, judged_runs));
    const double bytes_per_run = bytes_of(judged) / static_cast<double>(judged.runs);
    const auto most =
        std::min(course.runs, std::max(judged_runs, std::lround(most_result_bytes / bytes_per_run)));
    Result heat = time(given_, heat_runs_ = std::min(most, course.width));
    while (given_.milliseconds < heat_ms && heat_runs_ < most)
      heat = time(given_, heat_runs_ = std::min(most, 4 * heat_runs_));
    rounds_ = std::lround(std::clamp(2 * heat_ms / heat.timing.solve_ms, 2.0, 100.0));
    heat = time(given_, heat_runs_);
    failures_ = heat.failures.count;
    best_ = given_;
    say(fmt::format("{:10.3f} ms  as given, with {}, on {} of {} runs", given_.milliseconds, heat.method,
                    heat.runs, course.runs));
    const Options& job = given_.options;
    if (course.can_compile && course.is_adaptive && !job.fixed &&
        (job.method.empty() || job.method == "auto"))
      race_methods(judged, heat.timing.solve_ms);
  }

  void race_values(std::string_view flag, std::initializer_list<int> values) {
    if (!std::holds_alternative<std::monostate>(find_flag(flag).show(given_.options))) return;
    const Entrant leader = best_;
    for (const int value : values) {
      Entrant entrant = leader;
      entrant.set(flag, fmt::to_string(value));
      attempt(entrant, [&] { run_heat(entrant); });
    }
  }

  std::string finish() const {
    say(best_.flags.empty() ? "nothing was clearly faster than the job as given"
                            : fmt::format("the winner is {:.2f} times as fast as the job as given",
                                          given_.milliseconds / best_.milliseconds));
    return fmt::to_string(fmt::join(best_.flags, " "));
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
    return course_.solve(options, runs);
  }

  Result time(Entrant& entrant, std::int64_t runs) const {
    Options options = entrant.options;
    options.repeat = rounds_;
    Result result = solve(options, runs);
    entrant.milliseconds = result.timing.kernel_ms;
    return result;
  }

  void attempt(const Entrant& entrant, const std::function<void()>& trial) const {
    const auto drop = [&](std::string_view why) {
      say(fmt::format("{:>13}  {}", why, fmt::join(entrant.flags, " ")));
    };
    try {
      trial();
    } catch (const TooSlow&) {
      drop("too slow");
    } catch (const UserError&) {
      drop("unsuitable");
    }
  }

  void run_heat(Entrant& entrant) {
    if (time(entrant, heat_runs_).failures.count > failures_) throw UserError("more runs fail");
    say(fmt::format("{:10.3f} ms  {}", entrant.milliseconds, fmt::join(entrant.flags, " ")));
    if (entrant.milliseconds < clear_gain * best_.milliseconds) best_ = entrant;
  }

  void race_methods(const Result& judged, double given_ms) {
    Entrant tight = with_tolerance(given_, std::min(std::max(1e-4, 1e-14 / given_.options.rtol), 0.1));
    tight.options.precision = "f64";
    const Result truth = on_host(course_.solve(tight.options, judged_runs));
    const double rounding = judged.final.type == Type::f32 ? 1e-6 : 1e-14;
    const double bar = std::max(error_of(judged, truth), rounding);
    if (bar > largest_telling_error)
      return say(
          "the result changes wholly with the tolerance, so methods cannot be compared; try a shorter run");
    say(fmt::format("the error to match is {:.2g}", bar));
    // An explicit method could take hours on a stiff model. The margin is for allocating.
    patience_ms_ = 4 * given_ms + 600;
    for (const std::string_view method : methods) {
      Entrant entrant = given_;
      entrant.set("method", std::string(method));
      attempt(entrant, [&] { run_heat(entrant = loosest(entrant, truth, bar)); });
    }
    patience_ms_ = INFINITY;
  }

  // Goes up from a tolerance that clears the bar, so that a lucky one among looser ones does not count.
  Entrant loosest(const Entrant& entrant, const Result& truth, double bar) const {
    constexpr int tightest_notch = -12, loosest_notch = 8;
    const auto at = [&](int notch) { return with_tolerance(entrant, std::pow(10, notch / 4.0)); };
    const auto clears = [&](int notch) {
      const Options options = at(notch).options;
      return options.rtol < 0.1 && error_of(on_host(solve(options, judged_runs)), truth) <= bar;
    };
    int notch = 0;
    while (!clears(notch))
      if (--notch < tightest_notch) throw UserError("no tolerance is tight enough");
    while (notch >= 0 && notch < loosest_notch && clears(notch + 1)) ++notch;
    return at(notch);
  }

  const Course& course_;
  const Report& report_;
  Entrant given_, best_;
  std::int64_t heat_runs_ = 0;
  std::int64_t rounds_ = 2;
  std::int64_t failures_ = 0;
  double patience_ms_ = INFINITY;
};

}  // namespace

std::string race(Options options, const Course& course, const Report& report) {
  for (const std::string_view flag :
       {"output", "resume", "force", "print", "reduce", "keep-best", "by", "log-events", "profile", "repeat"})
    find_flag(flag).reset(options);
  options.team = {};
  Race race(std::move(options), course, report);
  if (course.is_on_gpu) {
    if (course.can_compile) race.race_values("max-registers", {64, 96, 128, 168});
    race.race_values("resident-warps", {4, 6, 8, 12, 16, 24, 32, 64});
    race.race_values("block-size", {32, 128, 256});
  }
  return race.finish();
}

}  // namespace odec
