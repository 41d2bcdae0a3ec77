#include <gtest/gtest.h>

#include "compiler/derive/derive.h"
#include "compiler/model/load.h"
#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/tape.h"

namespace odec {
namespace {

derive::Problem problem_of(const std::string& rates, const model::ArrayChoices& arrays) {
  const std::string text = "const N = 70\nparam k = 2\nstate u[i in 1..N] = 1 + sin(i)/2\n" + rates;
  return derive::derive_problem(model::load_model({"model.ode", text}, {.arrays = arrays}),
                                {.vary = std::vector<std::string>(), .epsilon = 0x1p-52});
}

// The rates and then the dense Jacobian, at the start.
std::vector<double> linearisation_of(const derive::Problem& problem) {
  const size_t size = problem.variables.size();
  std::vector<symbolic::Expr> roots = problem.equations();
  roots.resize(size + size * size, problem.graph->constant(0));
  for (const auto& [row, column, value] : jacobian(problem.equations(), problem.symbols()))
    roots[size + row * size + column] = value;
  symbolic::Tape tape(roots);
  for (const derive::Variable& variable : problem.variables)
    tape.set(variable.symbol, *variable.initial.constant());
  return tape.run();
}

TEST(LongArrays, KeepOneFormulaWithTheValuesAndSlopesOfTheirElements) {
  for (const char* rates : {
           "u[i in 1..N]' = k*(u[i%N + 1] - u[i])/i",
           "u' = u - u^3 + sum(u^2)/N",
           "u[i]' = if i == 1 then -u[1] else u[i-1]*u[i] for i in 1..N",
           "F[0] = u[1]^2\nF[i in 1..N] = sqrt(u[i])*u[i%N + 1]\nu' = F[0..N-1] - F[1..N]",
           "s = tanh(u)\nu[i in 1..N]' = sum(j*s[(i + j)%N + 1] for j in 1..3)",
           "fn ahead(a, i) = a[i%N + 1]\nu[i in 1..N]' = ahead(k*u, i) - u[N + 1 - i]",
           "u' = (u - 1)/(1 - exp(1 - u))",
       }) {
    SCOPED_TRACE(rates);
    const derive::Problem whole = problem_of(rates, {.longest_written_out = 8});
    EXPECT_TRUE(has_arrays(whole.equations()));
    const std::vector<double> found = linearisation_of(whole),
                              expected = linearisation_of(problem_of(rates, {.writes_all_out = true}));
    for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], 1e-13) << i;
  }
}

TEST(LongArrays, AreWrittenOutWhereAnElementNeedsItsOwnTreatment) {
  for (const char* rates : {
           "u' = max(u, 1)",
           "u[i in 1..N]' = if t > i then 0 else u[i]",
           "u[i in 1..N]' = tanh(u[i%N + 1]) - tanh(u[i])",
           "E = exp(u)\nu[i in 1..N]' = (E[i%N + 1] - E[i])/(u[i%N + 1] - u[i])",
           "u[i in 1..N]' = (u[i] + (i + 1))/(1 - exp(u[i] + i + 1))",
       })
    EXPECT_FALSE(has_arrays(problem_of(rates, {.longest_written_out = 8}).equations())) << rates;
}

}  // namespace
}  // namespace odec
