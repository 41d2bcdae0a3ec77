// Random jobs either are refused by name, or agree with the oracle's solution: on every device, however they
// are cut, however their formulas are spelt, and wherever their values come from. Their sensitivities agree
// with the oracle's differences.
//
// A value is left out if it is ill-conditioned, as at a near tie between two peaks: if the oracle's own
// answer moves by half the bound when its problem is disturbed by a tenth of it.
//
// ODEC_DRAWS=N draws that many jobs, for a longer search.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>

#include "odec/errors.h"
#include "runtime/device/device.h"
#include "tests/integrate/random_job.h"
#include "tests/support/dice.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using oracle::Answers;
using oracle::Place;

constexpr double nudge = 1e-3;  // of k

constexpr const char* known_refusals =
    "do not support (constraints together|noise together|the summary `|the Lyapunov|a start, warm-up or)|"
    "` cannot solve a model with constraints|cannot have both noise and constraints";

double k_of(int run) { return 0.7031 + 0.0773 * run; }

double distance(double a, double b) {
  return std::isnan(a) != std::isnan(b) ? INFINITY : std::fmax(std::abs(a - b), 0);
}

// What one run should give.
class Truth {
 public:
  struct Wanted {
    double value;
    double tolerance;
  };

  Truth(const test::RandomJob& job, double k) : job_(job), exact_(job.reference(k, 0)) {
    for (const double sign : {-1, 1}) disturbed_.push_back(job.reference(k, sign * job.accuracy / 10));
    if (job.has_sensitivities)
      for (const int nudges : {-2, -1, 1, 2}) nudged_[nudges] = job.reference(k + nudges * nudge, 0);
  }

  const Answers& answers() const { return exact_; }

  // Unless a disturbance changes what happens, as by setting off an event.
  bool is_well_conditioned() const {
    const auto is_steady = [&](const auto& entry) {
      return entry.first.table != Place::final || value(entry.first);
    };
    return std::ranges::all_of(exact_.values, is_steady) &&
           std::ranges::count(disturbed_, exact_.was_stopped, &Answers::was_stopped) == 2;
  }

  std::optional<Wanted> value(const Place& place) const {
    // A pulse begins at a zero of the interpolant's second derivative, which has fewer right digits.
    const double accuracy = place.name.starts_with("apd") ? std::pow(job_.accuracy, 0.75) : job_.accuracy;
    const double value = exact_.at(place), size = unit_of(place) + std::fmax(std::abs(value), 0);
    for (const Answers& other : disturbed_)
      if (distance(other.at(place), value) > job_.accuracy * size / 2) return std::nullopt;
    return Wanted{value, accuracy * size};
  }

  // By k. There is none where the value has a jump or a sharp bend nearby.
  std::optional<Wanted> slope(const Place& place) const {
    const auto at = [&](int nudges) { return (nudges == 0 ? exact_ : nudged_.at(nudges)).at(place); };
    const std::optional<Wanted> whole = value(place);
    if (std::isnan(at(-2)) && std::isnan(at(0)) && std::isnan(at(2))) return whole;
    const double near = (at(1) - at(-1)) / (2 * nudge), far = (at(2) - at(-2)) / (4 * nudge);
    const double bend = std::abs(at(2) - 2 * at(0) + at(-2)) / (4 * nudge), unit = unit_of(place);
    const double roughness = std::abs(at(2) - 4 * at(1) + 6 * at(0) - 4 * at(-1) + at(-2));
    if (!whole || !(bend < 0.02 * (0.1 * unit + std::abs(near)))) return std::nullopt;
    const double own_error = std::abs(near - far) + (roughness + 1e-9 * unit) / nudge;
    return Wanted{(4 * near - far) / 3, 3 * (whole->tolerance + job_.accuracy * std::abs(near)) + own_error};
  }

 private:
  double unit_of(const Place& place) const {
    return place.name == "X" || place.name == "Y" || place.name == "Z" ? job_.scale : 1;
  }

  const test::RandomJob& job_;
  Answers exact_;
  std::vector<Answers> disturbed_;
  std::map<int, Answers> nudged_;
};

std::map<Place, double> values_of(const Result& result, int run) {
  std::map<Place, double> values;
  const auto add = [&](Place::Table table, const Array& array, const std::vector<std::string>& names) {
    for (std::int64_t row = 0; array.present() && row < array.rows(); ++row)
      values[{table, row / std::ssize(names), names[row % names.size()]}] = array.at(row, run);
  };
  add(Place::final, result.final, result.names.final);
  add(Place::series, result.series, result.names.series);
  add(Place::summaries, result.summaries, result.names.summaries);
  return values;
}

// The oracle has no Lyapunov exponents, so they are compared with those of a tight solve, if there is one.
void expect_agreement(const Result& result, int run, const Truth& truth, const Result* tight,
                      double accuracy) {
  SCOPED_TRACE(fmt::format("{}, {}, run {}", result.device, result.method, run));
  ASSERT_EQ(result.status_of(run), truth.answers().was_stopped ? "stopped" : "ok");
  const std::map<Place, double> values = values_of(result, run);
  for (const auto& [place, value] : truth.answers().values) ASSERT_TRUE(values.contains(place)) << place.name;
  for (const auto& [place, value] : values) {
    std::optional<Truth::Wanted> wanted;
    if (place.name.starts_with("lyapunov")) {
      const double exponent = tight->summary_value(place.name, run, place.row);
      wanted = {exponent, accuracy * (1 + std::fmax(std::abs(exponent), 0))};
    } else if (place.name.starts_with("d(")) {
      wanted = truth.slope({place.table, place.row, place.name.substr(2, place.name.rfind(")/d(") - 2)});
    } else {
      wanted = truth.value(place);
    }
    if (!wanted) continue;
    ASSERT_LE(distance(value, wanted->value), wanted->tolerance)
        << fmt::format("{} in row {} is {}, not {}", place.name, place.row, value, wanted->value);
  }
}

// A job in its folder, and the truth about some of its runs.
class Trial {
 public:
  Trial(test::RandomJob job, int runs) : job_(std::move(job)) {
    for (const auto& [name, content] : job_.tables) folder_.write(name, content);
    for (int run = 0; run < runs; ++run) ks_.push_back(k_of(run));
  }

  const test::RandomJob& job() const { return job_; }

  // A single run has its k in the model's text.
  test::Spelling spelling(unsigned seed, bool uses_flags) const {
    test::Spelling spelling = test::draw_spelling(job_, seed, ks_.size() == 1 ? ks_[0] : 1, uses_flags);
    spelling.flags += job_.question_flags();
    if (ks_.size() > 1) spelling.flags += fmt::format(" --sweep k={}", fmt::join(ks_, ","));
    return spelling;
  }

  void check(const Result& result, const test::Spelling& spelling) {
    constexpr size_t spacing = 3;  // of the runs that are checked
    for (size_t run = 0; run < ks_.size() && !testing::Test::HasFailure(); run += spacing) {
      const Truth& truth = truths_.try_emplace(run, job_, ks_[run]).first->second;
      if (!truth.is_well_conditioned()) continue;
      if (!tight_ && spelling.flags.contains("lyapunov"))
        tight_ = test::solve(spelling.model, spelling.flags + " --rtol 1e-11 --method radau5");
      expect_agreement(result, run, truth, tight_ ? &*tight_ : nullptr, job_.accuracy);
      ++checked_;
    }
  }

  // A draw that says nothing is reported, so that it cannot go unnoticed if many do.
  void skip_if_unchecked() const {
    if (checked_ == 0) GTEST_SKIP() << "Every run of this draw is ill-conditioned";
  }

 private:
  test::RandomJob job_;
  test::WorkingFolder folder_;
  std::vector<double> ks_;
  std::map<size_t, Truth> truths_;
  std::optional<Result> tight_;
  int checked_ = 0;
};

using Combinations = testing::TestWithParam<int>;

TEST_P(Combinations, AgreeWithTheOracleOrAreRefusedByName) {
  const test::RandomJob job = test::draw_job(GetParam());
  // With one run and no flag for any value, the program is compiled with an empty --vary.
  const bool is_folded = GetParam() % 4 == 0;
  Trial trial(job, is_folded ? 1 : job.is_large ? 4 : 19);
  const test::Spelling spelling = trial.spelling(GetParam(), !is_folded);
  const std::string flags = spelling.flags + job.way + (job.has_sensitivities ? " --sensitivity k" : "");
  SCOPED_TRACE(fmt::format("{}\n{}{}", job.tables, spelling.model, flags));

  Result result;
  try {
    result = test::solve(spelling.model, flags);
  } catch (const UserError& error) {
    EXPECT_THAT(error.what(), testing::ContainsRegex(known_refusals));
    return;
  } catch (const std::exception& error) {
    FAIL() << error.what();
  }
  trial.check(result, spelling);

  const std::string cut =
      " --memory 24KiB --chunk-axis " + std::string(result.series.present() ? "time" : "run");
  const Result in_pieces = test::solve(spelling.model, flags + cut);
  for (const std::string_view table : {"final", "series", "summaries"})
    if (table == "final" || (table == "series" ? result.series : result.summaries).present()) {
      EXPECT_EQ(test::csv(in_pieces, table), test::csv(result, table)) << table;
    }

  if (count_gpus().count > 0) trial.check(test::solve(spelling.model, flags, "gpu"), spelling);
  trial.skip_if_unchecked();
}

INSTANTIATE_TEST_SUITE_P(, Combinations, testing::Range(0, test::draws(24)));

using Gradients = testing::TestWithParam<int>;

// Of one of the job's outputs. The oracle's differences are the truth; forward mode says which outputs have
// one.
TEST_P(Gradients, InReverseModeAgreeWithTheOracleAndWithForwardMode) {
  constexpr unsigned first_seed = 1000;
  test::RandomJob job = test::draw_job(first_seed + GetParam());
  job.has_sensitivities = true;
  Trial trial(job, job.is_large ? 4 : 10);
  const test::Spelling spelling = trial.spelling(GetParam(), true);
  const std::string flags = spelling.flags + job.way + " --sensitivity k";
  SCOPED_TRACE(fmt::format("{}\n{}{}", job.tables, spelling.model, flags));
  try {
    const Result forward = test::solve(spelling.model, flags);
    std::vector<std::string> names = forward.names.final;
    names.append_range(forward.names.summaries);
    std::erase_if(names, [](const std::string& name) { return !name.starts_with("d("); });
    const std::string label = names[names.size() - 1 - GetParam() % std::min<size_t>(names.size(), 5)];
    const std::string gradient =
        fmt::format(" --gradient '{}' --gradient-mode reverse", label.substr(2, label.rfind(")/d(") - 2));
    SCOPED_TRACE(gradient);
    const Result reverse = test::solve(spelling.model, flags + gradient,
                                       GetParam() % 2 == 1 && count_gpus().count > 0 ? "gpu" : "cpu");
    trial.check(reverse, spelling);
    const std::map<Place, double> wanted = values_of(forward, 0);
    for (const auto& [place, value] : values_of(reverse, 0))
      if (place.name == label) {
        EXPECT_LE(distance(value, wanted.at(place)),
                  10 * job.accuracy * (job.scale + 1 + std::fmax(std::abs(value), 0)));
      }
  } catch (const UserError& error) {
    EXPECT_THAT(error.what(),
                testing::ContainsRegex(std::string(known_refusals) + "|reverse mode cannot do"));
  }
}

INSTANTIATE_TEST_SUITE_P(, Gradients, testing::Range(0, test::draws(3)));

using Respellings = testing::TestWithParam<int>;

TEST_P(Respellings, GiveTheSameResultsUnderDefaultSettings) {
  constexpr int spellings = 3;
  Trial trial(test::draw_narrow_job(GetParam()), 10);
  for (int i = 0; i < spellings; ++i) {
    const test::Spelling spelling = trial.spelling(spellings * GetParam() + i, i > 0);
    SCOPED_TRACE(fmt::format("{}\n{}{}", trial.job().tables, spelling.model, spelling.flags));
    const bool is_on_gpu = i == spellings - 1 && count_gpus().count > 0;
    trial.check(test::solve(spelling.model, spelling.flags, is_on_gpu ? "gpu" : "cpu"), spelling);
  }
  trial.skip_if_unchecked();
}

INSTANTIATE_TEST_SUITE_P(, Respellings, testing::Range(0, test::draws(12)));

}  // namespace
}  // namespace odec
