// Results that must agree with one another.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "compiler/support/files.h"
#include "tests/support/scratch.h"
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
  std::ranges::iota(order, 0);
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

// One run is compiled without optimisation if it is brief, and with `--repeat` for one lane; a batch for
// many.
TEST(CpuCode, GivesARunTheSameBitsAloneAndInABatch) {
  constexpr std::string_view small = R"(
    param k = 1
    state x = 1, y = 0, z = 0
    x' = -k*x + 1e4*y*z; y' = k*x - 1e4*y*z - 3e7*y^2; z' = 3e7*y^2 - sin(z)/100
    when z > 0.5 { x = x + 0.1 }
    summary m = mean(exp(x)))",
                             grid = R"(
    const N = 11
    param k = 1
    state u[i in 0..N-1, j in 0..N-1] = sin(i + j^2)
    u[i in 0..N-1, j in 0..N-1]' =
        20*k*(u[(i+1)%N, j] + u[(i-1)%N, j] + u[i, (j+1)%N] - 3*u[i,j]) + cos(u[i,j]) - sum(u)/N^2)",
                             network = R"(
    const N = 70
    param k = 1
    state u[i in 0..N-1] = 1 + sin(i)^2
    flux[i in 0..N-1] = k*(1 + i/9)*u[i]*u[(i^2 + 3)%N]/(2 + u[(i^3)%N])
    u[i in 0..N-1]' = flux[(11*i + 1)%N] - flux[i])";
  for (const auto& [model, flags] : {std::pair(small, ""),
                                     {grid, "--method rodas5p"},
                                     {grid, "--method tsit5"},
                                     {network, "--method rodas5p"}}) {
    const auto bits = [&](std::string_view batch) {
      return bits_of_run(test::solve(model, fmt::format("--duration 10 --threads 1 {} {}", flags, batch)), 0);
    };
    const auto in_batch = bits("--sweep k=1.5,2,3,4,5");
    EXPECT_EQ(bits("--sweep k=1.5"), in_batch) << flags;
    if (model != small) continue;
    EXPECT_EQ(bits("--sweep k=1.5 --repeat 2"), in_batch);
  }
}

// The order of a product's factors follows the numbers of the symbols that the compiler has made.
TEST(CpuCode, RoundsASeriesAlikeForEachSizeOfJob) {
  const auto bits = [](std::string_view runs) {
    return bits_of_run(test::solve("state y = 1, z = 1\ny' = sqrt(t*(1 - t))\nz' = 1e19*t^30*(1 - t)^30",
                                   fmt::format("--duration 1 --method taylor --threads 1 --runs {}", runs)),
                       0);
  };
  EXPECT_EQ(bits("1"), bits("5"));
}

// The pilot run has the default of k, and takes the job for brief.
TEST(CpuCode, IsInterpretedUntilTheJobTurnsOutLong) {
  constexpr std::string_view model = R"(
    param k = 1
    state x = 1, v = 0, q = 0
    x' = k*v; v' = -k*sin(x)
    q' = exp(x) + log(2 + x) + (2 + x)^v + tanh(x) + atan2(x, 2 + v) + erf(v) + asinh(x) + cos(x)*tan(v))";
  for (const char* precision : {"f64", "f32"}) {
    const test::Scratch scratch;
    const auto solve = [&](std::string_view values) {
      Options options = test::options_for(
          model, fmt::format("--duration 3 --threads 1 --precision {} --sweep k={}", precision, values));
      options.cache = scratch.path();
      return Solver(options).solve();
    };
    const auto programs_with = [&](std::string_view signature) {
      return std::ranges::count_if(
          std::filesystem::directory_iterator(scratch.path()),
          [&](const auto& entry) { return read_file(entry.path(), 1 << 24).contains(signature); });
    };
    const Result brief = solve("1.5");
    EXPECT_EQ(programs_with("odec bytecode"), 1);
    EXPECT_EQ(programs_with("\177ELF"), 0);
    const Result lengthy = solve("5000");
    EXPECT_EQ(programs_with("\177ELF"), 1);
    const Result batch = solve("1.5,5000,1");
    EXPECT_EQ(bits_of_run(brief, 0), bits_of_run(batch, 0));
    EXPECT_EQ(bits_of_run(lengthy, 0), bits_of_run(batch, 1));
  }
}

// A sine is an eigenvector of the second difference, on either side of the size at which code is rolled.
TEST_P(Agreement, RolledAndUnrolledCodeSolveTheHeatEquation) {
  for (const int size : {12, 40, 70}) {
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

// On a GPU the threads of a team share such a run, and must agree on each switch and on each other's writes.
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

// On a GPU a warp holds several teams, which here take different branches and end at different times. The
// model is a wave on a ring, whose amplitude an event doubles.
TEST_P(Agreement, TeamsInOneWarpKeepToTheirOwnRuns) {
  constexpr std::string_view model = R"(
    const N = 45
    param k = 1
    state x[i in 0..N-1] = cos(2*pi*i/N)
    x[i in 0..N-1]' = k*(x[(i + 1) % N] - x[(i - 1) % N])
    when x[0] < 0 { x = 2*x }
    summary low = min(x[0]))";
  const std::vector<double> speeds{1, 9, 2, 7, 3, 11, 0.5, 8, 4};
  const auto batch = [&](std::span<const double> k) {
    return solve(model,
                 fmt::format("--duration 1 --rtol 1e-9 --method vern7 --sweep k={}", fmt::join(k, ",")));
  };
  const Result all = batch(speeds), last = batch(std::span(speeds).last(2));
  for (size_t run = 0; run < speeds.size(); ++run) {
    const double angle = 2 * M_PI / 45, phase = 2 * speeds[run] * std::sin(angle),
                 size = phase > M_PI / 2 ? 2 : 1;
    EXPECT_NEAR(all.final_value("x[44]", run), size * std::cos(44 * angle + phase), 1e-7);
    EXPECT_NEAR(all.summary_value("low", run), size * std::cos(phase), 1e-7);
  }
  EXPECT_EQ(bits_of_run(last, 0), bits_of_run(all, 7));
}

// On a GPU the stages of such costly rates are a loop. The oscillators are of second order, and z is not.
TEST_P(Agreement, StagesInALoopSolveDampedOscillators) {
  constexpr std::string_view model = R"(
    state x[i in 1..14] = i/14, v[i in 1..14] = -i/140, z = 0
    x' = v
    v' = -1.01*log(exp(x)) - 0.2*sinh(asinh(v))
    z' = cos(t)*x[14]*exp(t/10))";
  for (const char* method : {"tsit5", "vern7", "dop853", "rk4 --dt 0.01"}) {
    SCOPED_TRACE(method);
    const Result result =
        solve(model, fmt::format("--duration 3 --rtol 1e-9 --save-at 1.3 --method {}", method));
    EXPECT_NEAR(result.final_value("x[7]"), std::exp(-0.3) * std::cos(3) / 2, 1e-7);
    EXPECT_NEAR(result.series_value("x[14]", 0), std::exp(-0.13) * std::cos(1.3), 1e-7);
    EXPECT_NEAR(result.final_value("z"), 1.5 + std::sin(6) / 4, 1e-7);
  }
}

// One Euler step shows the rates: a coupling through sines, and a network of two layers with a few weights
// missing.
TEST_P(Agreement, DenseProductsGiveTheSumsAsWritten) {
  constexpr int size = 67;
  const Result result = solve(R"(
    const N = 67
    param k = 2
    state x[i in 1..N] = sin(i^2)
    w[i in 1..N, j in 1..N] = if (i + j) % 7 == 0 then 0 else cos(i*j + i)
    hidden[i in 1..20] = tanh(sum(w[i, j]*x[j] for j in 1..N) + k*x[i]^2)
    x[i in 1..N]' = k*sum(w[i, j]*sin(x[j] - x[i]) for j in 1..N) - sum(w[j, i]*hidden[j] for j in 1..20))",
                              "--duration 1 --dt 1 --method euler --sweep k=3");
  const auto x = [](int i) { return std::sin(i * i); };
  const auto w = [](int i, int j) { return (i + j) % 7 == 0 ? 0 : std::cos(i * j + i); };
  const auto hidden = [&](int i) {
    double sum = 3 * x(i) * x(i);
    for (int j = 1; j <= size; ++j) sum += w(i, j) * x(j);
    return std::tanh(sum);
  };
  for (int i = 1; i <= size; ++i) {
    double next = x(i);
    for (int j = 1; j <= size; ++j)
      next += 3 * w(i, j) * std::sin(x(j) - x(i)) - (j <= 20 ? w(j, i) * hidden(j) : 0);
    EXPECT_NEAR(result.final_value(fmt::format("x[{}]", i)), next, 1e-12);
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
