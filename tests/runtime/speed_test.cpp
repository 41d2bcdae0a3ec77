// What decides how fast a job runs, and what reports it. Nothing here depends on a time.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "runtime/device/grid.h"
#include "runtime/execution/launch_tuner.h"
#include "runtime/results/arrays.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::HasSubstr;
using testing::Not;

// Of an H100.
constexpr int multiprocessors = 132;
constexpr std::int64_t cache_share = (50 << 20) / multiprocessors;

TEST(Grid, SpillsHoldBackWarpsDownToAFloor) {
  const std::array<std::int64_t, 3> cases[] = {{64, 0, 64},  {8, 700, 8},    {8, 1700, 5},
                                               {8, 5600, 4}, {32, 8000, 16}, {2, 8000, 2}};
  for (const auto& [most, local_bytes, warps] : cases)
    EXPECT_EQ(warps_within_cache(most, cache_share, local_bytes * warp), warps) << local_bytes;
}

TEST(Grid, EveryMultiprocessorGetsTheSameShare) {
  for (const std::int64_t resident : {4, 5, 28})
    for (const std::int64_t runs : {1, 4224, 5000, 12672, 1 << 23}) {
      const LoadedKernel kernel{
          {.block_size = 128, .persistent = true}, nullptr, {}, resident * multiprocessors};
      const Grid grid = lay_out_grid(kernel, runs, INT64_MAX, multiprocessors);
      const std::int64_t warps = std::min(divide_up(runs, warp), kernel.resident_groups);
      EXPECT_GE(grid.warps(), warps);
      EXPECT_EQ(divide_up(grid.blocks, multiprocessors) * grid.warps_per_block,
                divide_up(warps, multiprocessors));
      EXPECT_TRUE(grid.grab == warp || grid.grab * grid.warps() * 32 <= runs) << runs;
    }
}

TEST(Grid, AWarpThatSharesOneRunTakesOneAtATime) {
  const LoadedKernel kernel{{.lanes = 1, .block_size = 32, .persistent = true}, nullptr, {}, 2112};
  const Grid grid = lay_out_grid(kernel, 1000, INT64_MAX, multiprocessors);
  EXPECT_EQ(grid.warps(), 1000);
  EXPECT_EQ(grid.grab, 1);
}

// The plans of five solves in a row, of a batch whose result takes 6 ms to download.
std::vector<ChunkPlan> plans_for(bool holds_back_warps, double kernel_ms, double kernel_ms_when_full = 0) {
  constexpr std::int64_t runs = 1 << 23;
  const Options options;
  const Program program{.for_gpu = true};
  const SettableNames names(program.manifest);
  Job job{options, names, program, names, {.runs = runs}};
  job.kept = resized({.final = {Type::f64, {4, runs}}}, runs);
  LaunchTuner tuner;
  std::vector<ChunkPlan> plans(5);
  for (ChunkPlan& plan : plans) {
    plan = tuner.improve({.chunk_runs = runs}, job, holds_back_warps);
    tuner.note(plan, job, plan.fills_device ? kernel_ms_when_full : kernel_ms);
  }
  return plans;
}

TEST(LaunchTuner, OverlapsOnlyAKernelAndADownloadOfLikeLength) {
  for (const auto& [kernel_ms, workers] : {std::pair{0.8, 1}, {3, 4}, {13, 4}, {100, 1}}) {
    const std::vector<ChunkPlan> plans = plans_for(false, kernel_ms);
    EXPECT_EQ(plans[1].workers, 1);
    EXPECT_EQ(plans[4].workers, workers) << kernel_ms;
    EXPECT_EQ(plans[4].chunk_runs * workers, 1 << 23);
  }
}

TEST(LaunchTuner, TriesAFullDeviceOnceAndKeepsTheFaster) {
  for (const double when_full : {80.0, 120.0}) {
    std::vector<bool> fills;
    for (const ChunkPlan& plan : plans_for(true, 100, when_full)) fills.push_back(plan.fills_device);
    EXPECT_THAT(fills, testing::ElementsAre(false, false, true, when_full < 100, when_full < 100));
  }
}

constexpr std::string_view timed_oscillator =
    "param mu = 1\nstate x = 1, v = 0\nx' = v\nv' = mu*(1 - x^2)*v - x";

using Speed = test::OnEachDevice;
ODEC_ON_EACH_DEVICE(Speed);

TEST_P(Speed, AProfileCountsEveryRunInAnyChunk) {
  const std::string job = "--duration 5 --method tsit5 --sweep mu=linspace(0,9,256) --profile ";
  const Result whole = solve(timed_oscillator, job),
               cut = solve(timed_oscillator, job + "--memory 8KiB --keep-best 1 --summary max(x)");
  const Profile profile = whole.profile.value(), in_chunks = cut.profile.value();
  double steps = 0;
  for (int run = 0; run < 256; ++run) steps += whole.steps.at(0, run);
  EXPECT_EQ(profile.steps, steps);
  EXPECT_GT(profile.rejected, 0);
  EXPECT_GT(profile.lockstep_attempts, steps + profile.rejected);
  EXPECT_GT(cut.chunks, 1);
  EXPECT_EQ(in_chunks.steps, steps);
  EXPECT_EQ(in_chunks.rejected, profile.rejected);
  EXPECT_EQ(profile.kernels.size(), GetParam() == "gpu" ? 1 : 0);

  const std::string even = describe_profile(solve(
      timed_oscillator, "--duration 1 --method rk4 --dt 0.125 --runs 256 --profile --resident-warps 3"));
  EXPECT_THAT(even, HasSubstr("8.0 taken and 0.0 rejected"));
  EXPECT_THAT(even, HasSubstr("100% active"));
  EXPECT_EQ(even.contains(", 3 of "), GetParam() == "gpu") << even;
}

TEST_P(Speed, RepeatedSolvesGiveTheSameBits) {
  Solver solver(options_for("param k = 1\nstate x[i in 1..200] = i\nx' = -k*x",
                            "--duration 0.1 --method rk4 --dt 0.1 --sweep k=linspace(0,1,70)"));
  const std::string first = test::csv(solver.solve(), "final");
  for (int round = 0; round < 4; ++round) EXPECT_TRUE(test::csv(solver.solve(), "final") == first);
}

TEST(Tuning, TheWinnerIsAsAccurateAsTheJobAsGiven) {
  const std::string model = "param w = 1\nstate x = 1, v = 0\nx' = w*v\nv' = -w*x",
                    job = "--duration 20 --rtol 1e-7 --atol 1e-7 --threads 1 --sweep w=linspace(1,2,128) ";
  const auto error = [&](const std::string& flags) {
    const Result result = test::solve(model, job + flags);
    double worst = 0;
    for (int run = 0; run < 128; ++run)
      worst =
          std::max(worst, std::abs(result.final_value("x", run) - std::cos(20 * result.varied.at(0, run))));
    return worst;
  };
  std::vector<std::string> candidates;
  const std::string winner = Solver(test::options_for(model, job)).tune([&](std::string_view line) {
    if (const auto at = line.find(" ms  --"); at != std::string_view::npos)
      candidates.emplace_back(line.substr(at + 5));
  });
  EXPECT_GT(candidates.size(), 8);
  EXPECT_TRUE(winner.empty() || std::ranges::count(candidates, winner) == 1) << winner;
  const double given = error("");
  for (const std::string& flags : {candidates.front(), candidates.back(), winner})
    EXPECT_LT(error(flags), 2 * given) << flags;
}

// Only the later runs are chaotic, so this also needs the judged ones to be spread over the batch.
TEST(Tuning, MethodsAreNotComparedOnChaos) {
  std::string lines;
  const std::string winner =
      Solver(
          test::options_for(
              "param r = 0\nstate x = 1, y = 0, z = 0\nx' = 10*(y - x)\ny' = x*(r - z) - y\nz' = x*y - 8/3*z",
              "--duration 60 --sweep r=linspace(0,50,2000)"))
          .tune([&](std::string_view line) { lines += line; });
  EXPECT_EQ(winner, "");
  EXPECT_THAT(lines, HasSubstr("cannot be compared"));
}

TEST_P(Speed, TuningLeavesAloneWhatTheJobNames) {
  const test::Scratch scratch;
  std::string doses = "run,t,state,amount\n", lines;
  for (int run = 0; run < 300; ++run) doses += fmt::format("{},0.05,x,1\n", run);
  Solver(options_for(timed_oscillator,
                     fmt::format("--duration 0.1 --method tsit5 --max-registers 64 --resident-warps 4 "
                                 "--doses {} -o {}",
                                 scratch.write("d.csv", doses).string(), (scratch.path() / "out").string())))
      .tune([&](std::string_view line) { lines += line; });
  EXPECT_THAT(lines, HasSubstr("of 300 runs"));
  EXPECT_THAT(lines, Not(testing::ContainsRegex("--(method|max-registers|resident-warps)")));
  EXPECT_EQ(lines.contains("--plain-layout"), GetParam() == "gpu");
  EXPECT_EQ(lines.contains("--block-size 128"), GetParam() == "gpu");
  EXPECT_FALSE(exists(scratch.path() / "out"));
}

}  // namespace
}  // namespace odec
