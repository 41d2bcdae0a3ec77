#include "compiler/integrate/reverse/forward_solution.h"

#include "compiler/derive/adjoint.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {

ForwardSolution::ForwardSolution(Run& backward) : run_(backward) {
  const std::vector<Expr>& states = run_.problem.forward_step.states;
  if (!run_.builder.layout().is_rolled(states.size())) return;
  std::vector<Expr> symbols;
  ExprMap<Expr> stand_ins;
  for (const Expr state : states) stand_ins[state] = symbols.emplace_back(state.graph().symbol("solution"));
  run_.environment.separate_past = [=, this](std::vector<Expr>& outputs,
                                             std::vector<std::vector<Expr>>& arguments,
                                             int /*calls*/) -> Environment::PastValues {
    std::vector<Expr> separated = substitute(outputs, stand_ins);
    if (separated == outputs) return {};
    outputs = std::move(separated);
    arguments.push_back(symbols);
    return [this](Real time, const std::vector<Vec>& /*arguments*/) { return at(time); };
  };
}

DenseOutput ForwardSolution::dense() const {
  const LocalArray<Real>& all = run_.discrete(Discrete::forward_coefficients).elements();
  const size_t size = run_.problem.variables.size(), others = 1 + 2 * run_.problem.adjoint->operands.size();
  DenseOutput dense;
  for (size_t first = 0; first + others < all.size(); first += size)
    dense.coefficients.emplace_back(run_.builder, all.type(), size,
                                    [all, first](Int i) { return all[i + first]; });
  return dense;
}

Vec ForwardSolution::at(Real time) const {
  const LocalArray<Real>& times = run_.discrete(Discrete::forward_times).elements();
  return dense().at(run_.to_working(fma(-time, times[2], times[1])));
}

}  // namespace odec::integrate
