// Results that must agree with one another.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/support/solving.h"

namespace odec {
namespace {

std::vector<std::uint64_t> bits_of_run(const Result& result, std::int64_t run) {
  std::vector<std::uint64_t> bits;
  for (const Array* array : {&result.status, &result.steps, &result.final, &result.series, &result.summaries})
    for (std::int64_t row = 0; row < array->rows(); ++row) {
      const double value = array->at(row, run);
      bits.push_back(std::isnan(value) ? 0 : std::bit_cast<std::uint64_t>(value));
    }
  return bits;
}

using Agreement = test::OnEachDevice;
ODEC_ON_EACH_DEVICE(Agreement);

// The runs differ in length, in their events, in stiffness and in whether they fail.
TEST_P(Agreement, ARunsBitsDoNotDependOnItsNeighbours) {
  constexpr std::string_view model = R"(
    param mu = 1
    state x = 2, v = 0, n = 0
    x' = v; v' = mu*(1 - x^2)*v - x + pulse(1, 0.5, 3)*sin(x)
    wave = cos(mu*x)
    when x < -1 { n = n + 1; v = 0.9*v }
    when n > 1 and mu < 0.5 { stop }
    summary m = std(x); summary p = peaks(v, 2); summary c = period(v > 0); summary a = apd(x, 0.5))";
  std::vector<double> values{-5, NAN, 3e4, 1e5};
  for (int i = 0; i < 41; ++i) values.push_back(0.1 * std::pow(1.1, i));
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));  // NOLINT(bugprone-random-generator-seed)
  std::vector<double> shuffled;
  for (const size_t i : std::span(order).first(37)) shuffled.push_back(values[i]);

  for (const char* flags :
       {"", "--precision f32", "--method taylor", "--method radau5", "--method rk4 --dt 0.05"}) {
    const auto batch = [&](const std::vector<double>& mu) {
      return solve(
          model,
          fmt::format(
              "--duration 12 --save x,v,wave --save-every 1 --rtol 1e-4 --max-steps 1500 {} --sweep mu={}",
              flags, fmt::join(mu, ",")));
    };
    const Result all = batch(values), some = batch(shuffled);
    EXPECT_EQ(all.status_of(40), "ok");
    for (size_t run = 0; run < shuffled.size(); ++run)
      EXPECT_EQ(bits_of_run(some, run), bits_of_run(all, order[run])) << flags << " mu = " << shuffled[run];
  }
}

// A sine is an eigenvector of the second difference, on either side of the size at which code is rolled.
TEST_P(Agreement, RolledAndUnrolledCodeSolveTheHeatEquation) {
  for (const int size : {12, 70}) {
    const std::string model = fmt::format(R"(
      const N = {}
      state u[i in 1..N] = sin(pi*i/(N + 1))
      u[i in 1..N]' = (if i == 1 then 0 else u[i - 1]) - 2*u[i] + (if i == N then 0 else u[i + 1])
      at 1 {{ u = 2*u }}
      summary m = integral(u[5]))",
                                          size);
    const double angle = M_PI / (size + 1), rate = 2 - 2 * std::cos(angle), shape = std::sin(5 * angle);
    for (const char* method : {"tsit5", "taylor6", "rodas5p", "kvaerno3", "radau5"}) {
      SCOPED_TRACE(fmt::format("{} with {} states", method, size));
      const Result result =
          solve(model, fmt::format("--duration 3 --rtol 1e-8 --save-at 2 --method {}", method));
      EXPECT_NEAR(result.final_value("u[5]"), 2 * shape * std::exp(-3 * rate), 1e-6);
      EXPECT_NEAR(result.series_value("u[5]", 0), 2 * shape * std::exp(-2 * rate), 1e-6);
      EXPECT_NEAR(result.summary_value("m"), shape * (1 + std::exp(-rate) - 2 * std::exp(-3 * rate)) / rate,
                  1e-6);
    }
  }
}

// On a GPU the threads of a warp share such a run, and must agree on each switch and on each other's writes.
TEST_P(Agreement, ALongVectorHasASwitchInEachElement) {
  constexpr std::string_view model = R"(
    const N = 75
    param k = 1
    state x[i in 1..N] = -(i % 5 + 1)/10, resets = 0
    x[i in 1..N]' = if x[i] > 0 then 3*k else k
    when x[N] > 1 { x[1] = x[2] + x[1]; resets = resets + 1 })";
  for (const char* flags : {"", "--precision f32", "--method rk4 --dt 0.07"}) {
    SCOPED_TRACE(flags);
    const Result result = solve(model, fmt::format("--duration 1 --sweep k=1,2,0.25 {}", flags));
    EXPECT_NEAR(result.final_value("x[74]", 0), 1.5, 1e-5);
    EXPECT_NEAR(result.final_value("x[75]", 1), 5.7, 1e-5);
    EXPECT_NEAR(result.final_value("x[1]", 0), 2.4 + 0.4, 1e-5);
    EXPECT_NEAR(result.final_value("x[3]", 2), -0.15, 1e-5);
    EXPECT_EQ(result.final_value("resets", 1), 1);
    EXPECT_EQ(result.final_value("resets", 2), 0);
  }
}

struct Fit {
  std::string model;
  std::string flags;
  std::string parameter;
  double value;
  std::vector<std::string> states;
};

TEST_P(Agreement, SensitivitiesMatchFiniteDifferences) {
  const std::string summaries = " --summary 'm=mean(x)' --summary 'top=max(x)' --summary 'low=min(x)'";
  const Fit fits[] = {
      {"param k = 0\nstate a = 1, b = 0, x = 0\na' = -k*a + 1e4*b*x\nb' = k*a - 1e4*b*x - 3e7*b^2\nx' = "
       "3e7*b^2",
       "--warmup 1 --duration 400",
       "k",
       0.04,
       {"a", "b", "x"}},
      {"param d = 0\nstate x = -65, u = -13\nx' = 0.04*x^2 + 5*x + 150 - u\nu' = 0.02*(0.2*x - u)\n"
       "when x > 22 + d { x = -65; u = u + d }",
       "--duration 100",
       "d",
       8,
       {"x", "u"}},
      {"param w = 0\nstate x = 1, v = 0\nx' = v\nv' = pulse(w, w/3, 2*w) - 0.3*v - (if x > 0 then 4*x else "
       "x)",
       "--warmup 1 --duration 9 --method taylor",
       "w",
       1.3,
       {"x", "v"}},
  };
  for (const Fit& fit : fits) {
    SCOPED_TRACE(fit.model);
    const double step = 1e-4 * fit.value;
    const Result result =
        solve(fit.model,
              fmt::format("{} {} --rtol 1e-10 --sensitivity {} --sweep {}={},{},{}", fit.flags, summaries,
                          fit.parameter, fit.parameter, fit.value, fit.value - step, fit.value + step));
    const auto compare = [&](const std::string& name, const auto& value_of) {
      const double difference = (value_of(name, 2) - value_of(name, 1)) / (2 * step);
      EXPECT_NEAR(value_of(fmt::format("d({})/d({})", name, fit.parameter), 0), difference,
                  1e-4 * std::abs(difference) + 1e-9)
          << name;
    };
    for (const std::string& state : fit.states)
      compare(state, [&](const std::string& name, int run) { return result.final_value(name, run); });
    for (const char* summary : {"m", "top", "low"})
      compare(summary, [&](const std::string& name, int run) { return result.summary_value(name, run); });
  }
}

TEST_P(Agreement, APathOfNoiseDependsOnTheSeedAndTheRunAlone) {
  const auto path = [&](const std::string& flags, int run) {
    return solve("noise W\nstate x = 1\nx' = -x + W", "--duration 1 --dt 0.01 " + flags)
        .final_value("x", run);
  };
  const double alone = path("--runs 3 --seed 5", 2);
  EXPECT_EQ(path("--runs 100 --seed 5 --save-every 0.013 --summary 'max(x)'", 2), alone);
  EXPECT_NE(path("--runs 3 --seed 6", 2), alone);
  EXPECT_NE(path("--runs 3 --seed 5", 1), alone);
  EXPECT_NEAR(path("--runs 3 --seed 5 --precision f32", 2), alone, 1e-4);
}

}  // namespace
}  // namespace odec
