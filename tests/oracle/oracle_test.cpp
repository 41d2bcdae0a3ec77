// The oracle itself: it knows true values, reads the whole language, and notices a wrong kernel.
#include <gmock/gmock.h>

#include "compiler/import/load.h"
#include "tests/oracle/audit.h"

namespace odec::oracle {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

Enclosure value_of_y(const std::string& text, const Point& point = {}) {
  WrittenModel model(importers::read_model({"model.ode", text}));
  const Node y = model.elements(syntax::Role::definition).at("y");
  return enclose(model, point, f64)[y];
}

TEST(Oracle, KeepsTheDigitsThatRoundingLoses) {
  const std::string text = "state u = 0\nu' = 0\ny = (exp(u) - 1 - u)/u^2";
  const Enclosure tiny = value_of_y(text, {{"u", 1e-30}}), ordinary = value_of_y(text, {{"u", 1}});
  EXPECT_EQ(tiny.value, 0.5);
  EXPECT_TRUE(tiny.admits(-1e30));  // what the formula gives in double precision
  EXPECT_DOUBLE_EQ(ordinary.value, std::numbers::e - 2);
  EXPECT_LT(ordinary.high - ordinary.low, 1e-13);
  EXPECT_FALSE(value_of_y(text).is_bounded());
}

TEST(Oracle, FollowsAnOverflowThatTheFormulaAbsorbs) {
  const Enclosure y = value_of_y("param x = 1e5\ny = 1/(1 + exp(x))");
  EXPECT_TRUE(y.admits(0));
  EXPECT_FALSE(y.admits(NAN));
  EXPECT_FALSE(y.admits(1e-300));
}

TEST(Oracle, DecidesOnlyExactTies) {
  EXPECT_FALSE(value_of_y("param x = 1.5\ny = 2*x >= 3").admits(0));
  const Enclosure rounded = value_of_y("param x = 0.1\ny = 3*x > 0.3");
  EXPECT_TRUE(rounded.admits(0) && rounded.admits(1));
}

TEST(Oracle, ReadsArraysFunctionsAndPrimes) {
  const std::string model = R"(
    const N = 3
    param m = [1, 2, 3], k = 2*m[2]
    state x[i in 0..N] = i
    w[i in 1..N, j in 1..N] = m[i]*10^j
    fn second(row) = row[2]
    x[0]' = t
    x[i in 1..N]' = if i == 1 then k else x[i - 2]*x[i]
    y = )";
  for (const auto& [formula, value] : {std::pair("sum(x[1..2]*m[2..3])", 8),
                                       {"second(w[3, 1..N])", 300},
                                       {"prod(x[i] for i in 0..N if x[i] > 1)", 6},
                                       {"max(x')", 4},
                                       {"(x[3]^2)'", 18},
                                       {"x[3]''", 15},
                                       {"-7 % 3 + hill(2, 2, 3)*2", 3}})
    EXPECT_EQ(value_of_y(model + formula).value, value) << formula;
}

TEST(Oracle, AgreesOnTheDriftOfStratonovichsNoise) {
  const std::string text =
      "stratonovich noise V[1..2]\nnoise W\nstate x = 0, y = 0\n"
      "x' = sin(y)*V[1] + x*y*V[2] + x*W\ny' = 1 + x^2*V[1]";
  const Findings findings =
      Audit({"model.ode", text}, {{{"x", 2}, {"y", 0.5}}}, f64).of_kernels("cpu", false);
  EXPECT_EQ(findings.sharp, 8);
  EXPECT_THAT(findings.differences, IsEmpty());
}

TEST(Oracle, NoticesKernelsOfAnotherModel) {
  const std::vector<Point> points{{{"x", -1}, {"y", 2}}};
  const auto differences_from = [&](const std::string& rates) {
    const std::string head = "state x = 0, y = 0\n";
    const Audit audit({"model.ode", head + "x' = exp(-10)*x/(exp(x) - 1); y' = x*y"}, points, f64);
    return audit.of(run_compiled({"other.ode", head + rates}, {"cpu"}, points)).differences;
  };
  EXPECT_THAT(differences_from("x' = exp(-10)/exprel(x); y' = y*x"), IsEmpty());
  EXPECT_THAT(differences_from("x' = exp(-10)*x/(exp(x) - 1) + 1e-16; y' = x*y"),
              ElementsAre(StartsWith("x' is"), StartsWith("x' is")));
  EXPECT_THAT(differences_from("x' = exp(-10)*x/(exp(x) - 1); y' = -y"),
              ElementsAre(StartsWith("d(y')/d(x) is 0, not 2")));
}

}  // namespace
}  // namespace odec::oracle
