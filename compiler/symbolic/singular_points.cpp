#include "compiler/symbolic/singular_points.h"

#include <cmath>
#include <ranges>

#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

ExprSet reached_by_first_formulas(std::span<const Expr> roots) {
  ExprSet reached(roots.begin(), roots.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    const Expr node = reached.values()[i];
    for (const Expr operand : node.op() == Op::blend ? node.operands().subspan(1, 1) : node.operands())
      reached.insert(operand);
  }
  return reached;
}

std::vector<SingularPoint> singular_points_of(Expr node) {
  const Expr zero = node.graph().constant(0), always = node.graph().constant(1);
  const OpInfo& op = info(node.op());
  if (node.op() == Op::power) {
    return {{node, Singularity::pole, node[0], apply(Op::less, node[1], zero)},
            {node, Singularity::root, node[0], is_root_exponent(node[1])}};
  }
  if (op.traits.has_poles) {
    const Expr argument =
        op.traits.growth == Growth::periodic ? apply(Op::cos, node[0]) : node.operands().back();
    return {{node, Singularity::pole, argument, always}};
  }
  std::vector<SingularPoint> points;
  for (const double edge : {op.traits.domain.low, op.traits.domain.high}) {
    if (!std::isfinite(edge)) continue;
    points.push_back({node, std::isfinite(op.evaluate({edge})) ? Singularity::root : Singularity::logarithmic,
                      edge == op.traits.domain.low ? node[0] - edge : edge - node[0], always});
  }
  return points;
}

}  // namespace

std::vector<SingularPoint> find_singular_points(std::span<const Expr> roots,
                                                std::span<const Expr> variables) {
  Facts facts(variables);
  const ExprMap<Expr> is_used = conditions_of_use(roots);
  const ExprSet is_first = reached_by_first_formulas(roots);
  std::vector<SingularPoint> found;
  for (const Expr node : post_order(roots)) {
    if (!facts.varies(node)) continue;
    for (SingularPoint point : singular_points_of(node)) {
      point.applies = apply(Op::logical_and, point.applies, is_used.at(node));
      const bool is_removable = point.kind == Singularity::pole && !is_first.contains(node);
      if (!point.applies.is(0) && !is_removable && facts.varies(point.argument)) found.push_back(point);
    }
  }
  return found;
}

ExprMap<Expr> conditions_of_use(std::span<const Expr> roots) {
  ExprMap<Expr> conditions;
  for (const Expr root : roots) conditions[root] = root.graph().constant(1);
  const std::vector<Expr> nodes = post_order(roots);
  for (const Expr node : std::views::reverse(nodes)) {
    for (size_t i = 0; i < node.operands().size(); ++i) {
      Expr condition = conditions.at(node);
      if (node.op() == Op::select && i > 0)
        condition = apply(Op::logical_and, condition, i == 1 ? node[0] : apply(Op::logical_not, node[0]));
      if (const auto [known, is_new] = conditions.try_emplace(node[i], condition); !is_new)
        known->second = apply(Op::logical_or, known->second, condition);
    }
  }
  return conditions;
}

}  // namespace odec::symbolic
