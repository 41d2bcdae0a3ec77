// A variable whose rate is linear in itself, as a gate's is, moves exactly as if all others stood still.
#include "compiler/integrate/stepper.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/singularities.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

Formula step_formula(Run& run) {
  const std::vector<Expr> symbols = run.problem.symbols();
  const Expr h = run.problem.graph->symbol("h");
  std::vector<Expr> increments = run.problem.equations();
  for (const auto& [row, column, slope] : jacobian(run.problem.equations(), symbols))
    if (row == column && !dependents(std::span(&slope, 1), {symbols[row]}).contains(slope))
      increments[row] = increments[row] * remove_singularities(std::array{apply(Op::exprel, slope * h)},
                                                               epsilon(run.options.real))[0];
  for (size_t i = 0; i < symbols.size(); ++i) increments[i] = symbols[i] + h * increments[i];
  return {run.environment, increments, {{symbols, {h}}, 2}};
}

class RushLarsen final : public Stepper {
 public:
  explicit RushLarsen(Run& run) : step_(step_formula(run)), f_(run.formula(run.problem.equations(), 1)) {}

  Vec restart(Real t, const Vec& y) override { return f_(t, y); }

  Trial attempt(Real t, const Vec& y, const Pace& pace) override {
    const Interval step = pace.proposed();
    const Vec next = step_(t, {y, Vec(y.builder(), y.type(), {step.length})});
    return {.step = step, .y = next, .interpolant = [=] { return straight_arc(step, y, next); }};
  }

 private:
  Formula step_;
  Formula f_;
};

}  // namespace

std::unique_ptr<Stepper> make_rush_larsen(const StepperContext& context) {
  return std::make_unique<RushLarsen>(context.run);
}

}  // namespace odec::integrate
