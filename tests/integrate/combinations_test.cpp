// Random jobs either are refused by name, or agree with a tight solve by another method, on every device and
// however they are cut. Their sensitivities agree with the tight solve's differences.
//
// ODEC_DRAWS=N draws that many jobs, for a longer search. A few in a thousand then fail only because
// the question is ill-conditioned, as at a near tie between two peaks.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>

#include "odec/errors.h"
#include "runtime/device/device.h"
#include "tests/integrate/random_job.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

constexpr int runs = 19;
constexpr double nudge = 1e-3;  // of k

constexpr const char* known_refusals =
    "do not support (constraints together|noise together|the summary `|the Lyapunov|a start, warm-up or)|"
    "` cannot solve a model with constraints|cannot have both noise and constraints";

double k_of(int run) { return 0.7031 + 0.0773 * run; }

std::string sweep_with(std::initializer_list<double> offsets) {
  std::vector<double> values;
  for (const double offset : offsets)
    for (int run = 0; run < runs; ++run) values.push_back(k_of(run) + offset * nudge);
  return fmt::format(" --sweep k={}", fmt::join(values, ","));
}

// A value of the tight solve, and how it changes with k.
struct Truth {
  double value;
  double slope;
  double slope_error;
  bool is_regular;  // unless it has a jump or a sharp bend nearby, where any error can grow without bound
};

Truth truth_at(const Array& array, std::int64_t row, int run, double unit) {
  const auto at = [&](int nudges) { return array.at(row, run + (nudges + 2) * runs) / unit; };
  const double near = (at(1) - at(-1)) / (2 * nudge), far = (at(2) - at(-2)) / (4 * nudge);
  const double bend = std::abs(at(2) - 2 * at(0) + at(-2)) / (4 * nudge);
  const bool is_absent = std::isnan(at(-2)) && std::isnan(at(0)) && std::isnan(at(2));
  const double roughness = std::abs(at(2) - 4 * at(1) + 6 * at(0) - 4 * at(-1) + at(-2));
  return {at(0), (4 * near - far) / 3, std::abs(near - far) + (roughness + 1e-9) / nudge,
          is_absent || bend < 0.02 * (0.1 + std::abs(near))};
}

struct Table {
  Array RunArrays::* values;
  std::vector<std::string> Names::* names;
};
constexpr Table tables[] = {{&RunArrays::final, &Names::final},
                            {&RunArrays::series, &Names::series},
                            {&RunArrays::summaries, &Names::summaries}};

class Comparison {
 public:
  Comparison(const test::RandomJob& job, const Result& tight, const Result& result)
      : job_(job), tight_(tight), result_(result) {}

  void check(int run) {
    for (std::int64_t row = 0; row < tight_.final.rows(); ++row)
      if (!truth_at(tight_.final, row, run, unit_of(tight_.names.final[row])).is_regular) return;
    ASSERT_EQ(result_.status_of(run), tight_.status_of(run + 2 * runs)) << "k = " << k_of(run);
    if (result_.status.at(0, run) > 1 || (differs_in_peaks(run) && ++excused_ <= 2)) return;
    for (const Table& table : tables)
      for (std::int64_t row = 0; row < (tight_.*table.values).rows(); ++row) check(table, row, run);
  }

  int compared() const { return compared_; }
  double worst() const { return worst_; }  // as a multiple of what is allowed
  const std::string& worst_place() const { return worst_place_; }

 private:
  double unit_of(const std::string& name) const {
    return name == "X" || name == "Y" || name == "Z" ? job_.scale : 1;
  }

  // A slight peak, or one at an end of the recording, counts or not as the tolerance has it.
  bool differs_in_peaks(int run) const {
    return std::ranges::any_of(tight_.names.summaries, [&](const std::string& name) {
      return name.ends_with(".count") &&
             std::abs(result_.summary_value(name, run) - tight_.summary_value(name, run + 2 * runs)) > 0;
    });
  }

  void check(const Table& table, std::int64_t row, int run) {
    const std::vector<std::string>&names = tight_.names.*table.names, &own_names = result_.names.*table.names;
    const std::string& name = names[row % names.size()];
    const Truth truth = truth_at(tight_.*table.values, row, run, unit_of(name));
    if (!truth.is_regular) return;
    // A pulse begins at a zero of the interpolant's second derivative, which has fewer right digits.
    const double accuracy = name.starts_with("apd") ? std::pow(job_.accuracy, 0.75) : job_.accuracy;
    const double allowed = accuracy * (1 + std::abs(truth.value) + std::abs(truth.slope));
    const auto compare = [&](const std::string& column, double wanted, double tolerance) {
      const size_t place = std::ranges::find(own_names, column) - own_names.begin();
      if (place == own_names.size()) return;
      const double value =
          (result_.*table.values).at(row / names.size() * own_names.size() + place, run) / unit_of(name);
      const double excess =
          std::isnan(value) != std::isnan(wanted) ? INFINITY : std::abs(value - wanted) / tolerance;
      ++compared_;
      if (!(excess > worst_)) return;
      worst_ = excess;
      worst_place_ = fmt::format("{} in row {} for k = {} is {}, not {}", column, row / names.size(),
                                 k_of(run), value, wanted);
    };
    compare(name, truth.value, allowed);
    compare(fmt::format("d({})/d(k)", name), truth.slope, 3 * allowed + truth.slope_error);
  }

  const test::RandomJob& job_;
  const Result& tight_;
  const Result& result_;
  int compared_ = 0;
  int excused_ = 0;
  double worst_ = 0;
  std::string worst_place_;
};

void expect_agreement(const test::RandomJob& job, const Result& tight, const Result& result) {
  Comparison comparison(job, tight, result);
  for (int run = 0; run < runs && !testing::Test::HasFatalFailure(); ++run) comparison.check(run);
  EXPECT_GT(comparison.compared(), runs / 2) << result.device;
  EXPECT_LE(comparison.worst(), 1) << result.device << ", " << result.method << ": "
                                   << comparison.worst_place();
}

using Combinations = testing::TestWithParam<int>;

TEST_P(Combinations, AgreeWithATightSolveOrAreRefusedByName) {
  const test::RandomJob job = test::draw_job(GetParam());
  const test::WorkingFolder folder;
  for (const auto& [name, content] : job.tables) folder.write(name, content);
  const std::string model = job.text(job.has_noise);
  const std::string flags = job.question + job.way + (job.has_sensitivities ? " --sensitivity k" : "");
  SCOPED_TRACE(fmt::format("{}\n{}{}", job.tables, model, flags));

  Result result;
  try {
    result = test::solve(model, flags + sweep_with({0}));
  } catch (const UserError& error) {
    EXPECT_THAT(error.what(), testing::ContainsRegex(known_refusals));
    return;
  } catch (const std::exception& error) {
    FAIL() << error.what();
  }
  const std::string other = result.method.starts_with("rodas") ? "radau5" : "rodas5p";
  const Result tight = test::solve(
      job.text(false), job.question + " --rtol 1e-11 --method " + other + sweep_with({-2, -1, 0, 1, 2}));
  expect_agreement(job, tight, result);

  const std::string cut =
      " --memory 24KiB --chunk-axis " + std::string(result.series.present() ? "time" : "run");
  const Result in_pieces = test::solve(model, flags + sweep_with({0}) + cut);
  for (const std::string_view table : {"final", "series", "summaries"})
    if (table == "final" || (table == "series" ? result.series : result.summaries).present())
      EXPECT_EQ(test::csv(in_pieces, table), test::csv(result, table)) << table;

  if (count_gpus().count > 0)
    expect_agreement(job, tight, test::solve(model, flags + sweep_with({0}), "gpu"));
}

int draws() {
  const char* const wanted = std::getenv("ODEC_DRAWS");
  return wanted == nullptr ? 24 : std::stoi(wanted);
}

INSTANTIATE_TEST_SUITE_P(, Combinations, testing::Range(0, draws()));

}  // namespace
}  // namespace odec
