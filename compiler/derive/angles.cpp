#include "compiler/derive/angles.h"

#include <cmath>
#include <numbers>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {

using symbolic::Op;

std::vector<Expr> find_periods(const Problem& problem) {
  std::vector<Expr> phases;
  for (const Expr node : post_order(problem.equations()))
    if (node.op() == Op::sin || node.op() == Op::cos || node.op() == Op::tan) phases.push_back(node[0]);

  std::vector<Expr> periods(problem.variables.size(), problem.graph->constant(INFINITY));
  symbolic::Facts facts(problem.moving_symbols());
  for (const auto& [phase, variable, slope] : jacobian(spread_arrays(phases), problem.symbols()))
    if (!facts.varies(slope)) {
      const Expr period = 2 * std::numbers::pi / apply(Op::abs, slope);
      periods[variable] = periods[variable].is(INFINITY) ? period : apply(Op::min, periods[variable], period);
    }
  return periods;
}

}  // namespace odec::derive
