// Points at which a formula, taken literally, has no value or no slope.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "compiler/import/load.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/simplify.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"
#include "tests/support/scratch.h"

namespace odec::symbolic {
namespace {

// A formula in the state V, with parameters k = 10 and a = 2.
class Formula {
 public:
  Formula(const std::string& text, double epsilon)
      : model_(importers::load_model_file(
            test::Scratch().write("m.ode", "use neuro\nparam k = 10, a = 2\nstate V = 0\nV' = " + text), {})),
        written(model_.states[0].rate),
        value(remove_singularities(std::array{written}, epsilon)[0]),
        slope(differentiate(value, model_.states[0].symbol)) {}

  // With every operation rounded to `Real`.
  template <class Real = double>
  double at(Expr root, double v) const {
    ExprMap<double> values{{model_.states[0].symbol, Real(v)}};
    for (const model::Parameter& parameter : model_.parameters)
      values[parameter.symbol] = *parameter.value.constant();
    for (const Expr node : post_order(std::array{root})) values[node] = Real(evaluate(node, values));
    return values.at(root);
  }

 private:
  model::Model model_;

 public:
  const Expr written, value, slope;
};

struct Point {
  std::string text;
  double v;
  double value;
  double slope;
};

const Point removable[] = {
    {"V/(exp(V) - 1)", 0, 1, -0.5},
    {"(exp(V) - 1)/V", 0, 1, 0.5},
    {"V/expm1(V/k)", 0, 10, -0.5},
    {"V*(exp(V) - 1)^-1", 0, 1, -0.5},
    {"V/(1 - 1/exp(V))", 0, 1, 0.5},
    {"1/exprel(-V)", 0, 1, 0.5},
    {"0.1*(V + 40)/(1 - exp(-(V + 40)/10))", -40, 1, 0.05},
    {"(0.1*V + 4)/(1 - exp(-0.1*V - 4))", -40, 1, 0.05},
    {"0.1*(25 - V)/(exp((25 - V)/10) - 1)", 25, 1, 0.05},
    {"(2.5 - 0.1*V)/(exp(2.5 - V/10) - 1)", 25, 1, 0.05},
    {"(-V - 40)/(-1 + exp((-40 - V)/k))", -40, 10, 0.5},
    {"(V + 40)/(exp(V/10)*exp(4) - 1)", -40, 10, -0.5},
    {"(a*V - a*k)/(1 - exp((k - V)/4))", 10, 8, 1},
    {"V/(exp(V/2) - exp(-V/2))", 0, 1, 0},
    {"V*(1 - 3*exp(-V/k))/(1 - exp(-V/k))", 0, -20, 2},
    {"a^2*V*k/25*(exp(a*V/25) - 3)/(exp(a*V/25) - 1)", 0, -40, 3.2},
    {"V/(1 - exp(-V)) - 3*V*exp(-V)/(1 - exp(-V))", 0, -2, 2},
    {"V^2*exp(V)/(exp(V) - 1)^2", 0, 1, 0},
    {"(exp(2*V) - 1)/(exp(V) - 1)", 0, 2, 1},
    {"(exp(-a) - exp(-V))/(V - a)", 2, std::exp(-2), -std::exp(-2) / 2},
    {"(exp(-a) - exp(-(a + V)))/V", 0, std::exp(-2), -std::exp(-2) / 2},
    {"(a^V - 1)/V", 0, M_LN2, M_LN2 * M_LN2 / 2},
    {"V/(1 - 2^-V)", 0, 1 / M_LN2, 0.5},
    {"sin(a*V)/V", 0, 2, 0},
    {"V/tanh(V/k)", 0, 10, 0},
    {"(1 - cos(V))/V^2", 0, 0.5, 0},
    {"log(1 + V)/V", 0, 1, -0.5},
    {"(V - 1)/log(V)", 1, 1, 0.5},
    {"(V - a)/log(V/a)", 2, 2, 0.5},
    {"linear_rate(V, 1, -40, k)", -40, 1, 0.05},
};

TEST(Singularities, TakeTheirLimitsAndStayAccurateNearby) {
  for (const auto& [text, v, value, slope] : removable) {
    SCOPED_TRACE(text);
    const Formula wide(text, 0x1p-52), narrow(text, 0x1p-23);
    for (const double offset : {0.0, 1e-13, -1e-9}) {
      EXPECT_NEAR(wide.at(wide.value, v + offset), value + slope * offset, 1e-13 * std::abs(value));
      EXPECT_NEAR(wide.at(wide.slope, v + offset), slope, 1e-8);
    }
    for (const double offset : {0.0, 4e-6, -1e-4, 1e-2, 0.126, -0.51, 5.1}) {
      EXPECT_NEAR(narrow.at<float>(narrow.value, v + offset), wide.at(wide.value, v + offset),
                  3e-6 * std::abs(wide.at(wide.value, v + offset)));
      EXPECT_NEAR(narrow.at<float>(narrow.slope, v + offset), wide.at(wide.slope, v + offset),
                  3e-5 * std::abs(wide.at(wide.value, v + offset)));
    }
  }
}

TEST(Singularities, KeepTheFormulasValueElsewhere) {
  for (const Point& point : removable) {
    const Formula formula(point.text, 0x1p-52);
    for (const double offset : {0.01, -0.12, 0.49, 3.0, 40.0}) {
      const double literal = formula.at(formula.written, point.v + offset);
      EXPECT_NEAR(formula.at(formula.value, point.v + offset), literal, 1e-10 * std::abs(literal))
          << point.text;
    }
  }
}

TEST(Singularities, TruePolesStay) {
  for (const char* text :
       {"(V + 1e-6)/(exp(V) - 1)", "V/(exp(V) - 1)^2", "(V + a)/(exp(V) - 1)", "sin(V)/V^2"}) {
    const Formula formula(text, 0x1p-52);
    EXPECT_GT(std::abs(formula.at(formula.value, 1e-12)), 1e5) << text;
  }
}

TEST(Simplifier, TakesOneRootForEachPairOfBodies) {
  const model::Model model = importers::load_model_file(test::Scratch().write("m.ode", R"(
    state x[i in 1..6] = i, y[i in 1..6] = 0, z[i in 1..6] = 0
    x[i in 1..6]' = sum(((x[i] - x[j])^2 + (y[i] - y[j])^2)^-1.5 for j in 1..6 if j != i)
    y[i in 1..6]' = sum(((x[i] - x[j])^2 + (y[i] - y[j])^2 + (z[i] - z[j])^2)^-1.5 for j in 1..6 if j != i)
    z' = 0)"),
                                                        {});
  std::vector<Expr> rates;
  ExprSet variables;
  for (const auto& state : model.states) {
    rates.push_back(state.rate);
    variables.insert(state.symbol);
  }
  const std::vector<Expr> nodes = post_order(simplify(rates, variables, model.time, Rounding::free));
  EXPECT_EQ(std::ranges::count(nodes, Op::rsqrt, &Expr::op), 2 * 15);
}

TEST(Derivatives, StayFiniteWhereTheFunctionIsFine) {
  const Point points[] = {
      {"sqrt(V)", 0, 0, 0},
      {"V^1.5", 0, 0, 0},
      {"V^a", 0, 0, 0},
      {"V^(a/2)", 0, 0, 1},
      {"V^(1/a)", 0, 0, 0},
      {"cbrt(V)", 0, 0, 0},
      {"V*abs(V)", 0, 0, 0},
      {"hypot(V, 2*V)", 0, 0, 0},
      {"hill(V, 1, a)", -1, 0, 0},
      {"if V > 0 then log(V) else V", 0, 0, 1},
      {"1/(1 + exp(V))", 1000, 0, 0},
      {"1/cosh(V)^2", 1000, 0, 0},
      {"(1 + exp(V))^-a", 1000, 0, 0},
      {"tanh(exp(V))", 1000, 1, 0},
      {"exp(-exp(V))", 1000, 0, 0},
      {"V/(exp(V) - 1)", 1000, 0, 0},
      {"V/(1 - exp(-V))", -1000, 0, 0},
      {"1/exprel(V)", 1000, 0, 0},
      {"1/(1 + (k/V)^a)", 0, 0, 0},
      {"1/(1 + (k/V)^4)", 0, 0, 0},
      {"exp(-1/V)", 0, 0, 0},
  };
  for (const auto& [text, v, value, slope] : points) {
    const Formula formula(text, 0x1p-52);
    EXPECT_EQ(formula.at(formula.value, v), value) << text;
    EXPECT_EQ(formula.at(formula.slope, v), slope) << text;
  }
}

}  // namespace
}  // namespace odec::symbolic
