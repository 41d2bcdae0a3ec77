#include "compiler/derive/primes.h"

#include <algorithm>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {

void resolve_primes(Problem& problem) {
  ExprMap<Expr> rates = problem.rates();
  std::vector<Variable> added,
      without_rates(problem.variables.begin() + problem.differential, problem.variables.end());
  const auto add_rates = [&] {
    for (const Variable& variable : without_rates)
      rates[variable.symbol] = problem.graph->symbol(variable.name + "'");
    for (Variable& variable : without_rates)
      added.push_back(variable = {variable.name + "'", variable.span, rates.at(variable.symbol),
                                  problem.graph->constant(0), differentiate(variable.equation, rates)});
  };
  const auto resolve = [&](Expr, Expr e) {
    if (e.op() != symbolic::Op::rate) return e;
    ExprSet unknown;
    for (const Variable& variable : without_rates) unknown.insert(variable.symbol);
    if (dependents(e.operands(), unknown).contains(e[0])) add_rates();
    return differentiate(e[0], rates);
  };
  rewrite_in_place(problem.all_expressions(), [&](auto roots) { return rewrite(roots, resolve); });
  problem.variables.append_range(added);
}

}  // namespace odec::derive
