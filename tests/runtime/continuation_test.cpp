#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// x = a + (x(0) - a)*exp(-t), and q is its integral.
constexpr std::string_view relaxation = "param a = 2, b = 0\nstate x = 0, q = 0\nx' = a - x\nq' = x + b";

using Continuations = test::OnEachDevice;
ODEC_ON_EACH_DEVICE(Continuations);

TEST_P(Continuations, CarrySensitivitiesThroughEveryPart) {
  const test::WorkingFolder folder;
  solve(relaxation, "--duration 1 --sweep a=1,3 --sensitivity a,x -o first");
  solve(relaxation, "--duration 1 --sensitivity a,x --continue-from first -o second");
  const Result result = solve(relaxation, "--duration 1 --sensitivity x(0),a --continue-from second");
  for (int run = 0; run < 2; ++run) {
    EXPECT_NEAR(result.final_value("d(x)/d(a)", run), 1 - std::exp(-3), 1e-5);
    EXPECT_NEAR(result.final_value("d(q)/d(a)", run), 2 + std::exp(-3), 1e-5);
    EXPECT_NEAR(result.final_value("d(x)/d(x(0))", run), std::exp(-3), 1e-5);
  }
}

TEST(Continuation, AValueThatItGivesItselfHasNoPast) {
  const test::WorkingFolder folder;
  test::solve(relaxation, "--duration 1 --sensitivity a,x -o first");
  const std::string job = "--duration 1 --continue-from first ";
  const Result reset = test::solve(relaxation, job + "--set x=5,b=1 --sensitivity a,b,x,q");
  EXPECT_NEAR(reset.final_value("d(x)/d(a)"), 1 - std::exp(-1), 1e-5);
  EXPECT_NEAR(reset.final_value("d(q)/d(a)"), 2 * std::exp(-1), 1e-5);
  EXPECT_NEAR(reset.final_value("d(x)/d(x(0))"), std::exp(-1), 1e-5);
  EXPECT_NEAR(reset.final_value("d(q)/d(b)"), 1, 1e-5);
  EXPECT_NEAR(reset.final_value("d(q)/d(q(0))"), 1, 1e-5);
  EXPECT_THAT([&] { test::solve(relaxation, job + "--sensitivity b"); },
              ThrowsMessage<UserError>(HasSubstr("has no `d(x)/d(b)`")));
}

}  // namespace
}  // namespace odec
