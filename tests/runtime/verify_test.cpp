#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view verified_oscillator = "param w = 1\nstate x = 1, v = 0\nx' = w*v\nv' = -w*x";

const VerifiedOutput& error_of(const Result& result, std::string_view table, std::string_view name) {
  for (const VerifiedOutput& output : result.verification.value().outputs)
    if (output.table == table && output.name == name) return output;
  throw std::out_of_range("no such output");
}

using Verify = test::OnEachDevice;
ODEC_ON_EACH_DEVICE(Verify);

TEST_P(Verify, ReportsTheErrorThatAClosedFormShows) {
  const std::pair<std::string, std::string> ways[] = {{"--method tsit5 --rtol 1e-4", "taylor"},
                                                      {"--method taylor --rtol 1e-4", "dop853"},
                                                      {"--method rodas5p --rtol 1e-4", "radau9"},
                                                      {"--method radau5 --rtol 1e-4", "rodas5p"},
                                                      {"--method rk4 --dt 0.1 --precision f32", "taylor"}};
  for (const auto& [flags, reference] : ways) {
    SCOPED_TRACE(flags);
    const Result result = solve(verified_oscillator, "--duration 5 --sweep w=1,2,3 --verify " + flags);
    const VerifiedOutput& reported = error_of(result, "final", "x");
    double worst = 0;
    for (int run = 0; run < 3; ++run)
      worst = std::max(worst, std::abs(result.final_value("x", run) / std::cos(5 * (run + 1)) - 1));
    EXPECT_NEAR(reported.relative, worst, 0.01 * worst);
    EXPECT_NEAR(reported.absolute, worst * std::abs(std::cos(5 * (reported.run + 1))), 0.01 * worst);
    EXPECT_THAT(result.verification->method, testing::StartsWith(reference));
    EXPECT_EQ(describe_doubts(*result.verification), "");
  }
}

TEST(Verification, NamesOnlyTheOutputsThatChaosHasSpoilt) {
  const test::Scratch scratch;
  test::solve(
      "param r = 0\nstate x = 1, y = 0, z = 0, c = 1\nx' = 10*(y - x)\ny' = x*(r - z) - y\n"
      "z' = x*y - 8/3*z\nc' = 1",
      "--duration 60 --sweep r=linspace(2,28,1000) --reduce mean --verify -o " + scratch.path().string());
  const Result result = open_result(scratch.path());
  EXPECT_EQ(result.verification.value().runs, 32);
  EXPECT_GT(error_of(result, "final", "x").run, 700);
  EXPECT_GE(error_of(result, "final", "c").digits(), 10);
  const std::string doubts = describe_doubts(*result.verification);
  EXPECT_THAT(doubts, testing::AllOf(HasSubstr("final z"), HasSubstr("have fewer than 2 digits"),
                                     testing::Not(HasSubstr("final c"))));
}

TEST(Verification, ChangesNoValueAndCoversEveryTable) {
  const std::string job = "--duration 3 --sweep w=1,nan --save-every 1 --summary m=mean(x) --summary-every 2";
  const Result result = test::solve(verified_oscillator, job + " --verify");
  EXPECT_EQ(test::csv(result, "series"), test::csv(test::solve(verified_oscillator, job), "series"));
  EXPECT_EQ(result.verification.value().runs, 1);
  EXPECT_EQ(result.verification->unverified_runs, 0);
  EXPECT_GE(error_of(result, "series", "v").digits(), 5);
  EXPECT_GE(error_of(result, "summaries", "m").digits(), 5);
}

TEST(Verification, DoubtsARunThatStepsOverAPole) {
  const Result result =
      test::solve("state x = 1\nx' = x^2", "--duration 1.5 --method euler --dt 0.5 --verify");
  EXPECT_EQ(result.status_of(0), "ok");
  EXPECT_THAT(describe_doubts(result.verification.value()),
              HasSubstr("1 of the sampled runs finished, but failed"));
}

TEST(Verification, RefusesNoise) {
  EXPECT_THAT([] { test::solve("noise W\nstate x = 0\nx' = W", "--duration 1 --dt 0.1 --verify"); },
              ThrowsMessage<UserError>(HasSubstr("path of noise")));
}

TEST(Tolerances, ThatThePrecisionCannotMeetAreRefused) {
  const auto solve = [](const std::string& flags) {
    return test::solve(verified_oscillator, "--duration 1 " + flags);
  };
  EXPECT_THAT([&] { solve("--precision f32 --rtol 1e-7"); },
              ThrowsMessage<UserError>(HasSubstr("--precision f64")));
  EXPECT_THAT([&] { solve("--rtol 1e-16"); },
              ThrowsMessage<UserError>(HasSubstr("finer than the numbers of f64")));
  for (const char* flags : {"", "--rtol 1.2e-7", "--rtol 1e-12 --method rk4 --dt 0.01"})
    EXPECT_NEAR(solve(std::string("--precision f32 ") + flags).final_value("x"), std::cos(1), 1e-5) << flags;
}

}  // namespace
}  // namespace odec
