#include "compiler/derive/domain_edges.h"

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/singular_points.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;
using symbolic::SingularPoint;

// Those whose arguments cannot be proved to stay inside.
std::vector<SingularPoint> reachable_edges(std::span<const Expr> roots, const Problem& problem) {
  std::vector<SingularPoint> points = find_singular_points(roots, problem.symbols());
  symbolic::Facts facts(problem.moving_symbols());
  std::erase_if(points, [&](const SingularPoint& point) {
    const bool has_moving_exponent = point.node.op() == Op::power && facts.varies(point.node[1]);
    return point.kind != symbolic::Singularity::root || has_moving_exponent ||
           facts.range(point.argument).low >= 0;
  });
  return points;
}

}  // namespace

Expr without_clamp(Expr argument) {
  while (argument.op() == Op::blend && argument[2].constant()) argument = argument[1];
  return argument;
}

void clamp_to_domains(Problem& problem) {
  const Expr zero = problem.graph->constant(0);
  ExprSet checked;
  for (const SingularPoint& edge : reachable_edges(problem.equations(), problem)) {
    checked.insert(edge.argument);
    problem.domain_margins.push_back(apply(Op::blend, edge.applies, edge.argument, zero));
  }
  if (checked.empty()) return;
  problem.domain_margins = spread_arrays(problem.domain_margins);

  // An output's root of the same argument has the same excuse.
  rewrite_in_place(problem.all_expressions(), [&](std::span<const Expr> roots) {
    ExprSet clamped;
    for (const SingularPoint& edge : reachable_edges(roots, problem))
      if (checked.contains(edge.argument)) clamped.insert(edge.node);
    return rewrite(roots, [&](Expr original, Expr e) {
      if (!clamped.contains(original)) return e;
      const symbolic::Interval domain = domain_of(e);
      const Expr low = zero + domain.low, high = zero + domain.high;
      Expr is_below = apply(Op::less, e[0], low);
      if (e.op() == Op::power) is_below = apply(Op::logical_and, is_below, symbolic::is_root_exponent(e[1]));
      std::vector<Expr> operands(e.operands().begin(), e.operands().end());
      operands[0] = apply(Op::blend, apply(Op::logical_not, is_below), e[0], low);
      if (std::isfinite(domain.high))
        operands[0] =
            apply(Op::blend, apply(Op::logical_not, apply(Op::less, high, e[0])), operands[0], high);
      return with_operands(e, operands);
    });
  });
}

}  // namespace odec::derive
