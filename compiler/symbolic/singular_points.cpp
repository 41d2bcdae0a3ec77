#include "compiler/symbolic/singular_points.h"

#include <cmath>
#include <ranges>

#include "compiler/symbolic/arrays.h"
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

void add_alternative(Expr& known, Expr condition) {
  known = !known || known == condition ? condition : apply(Op::logical_or, known, condition);
}

Expr holds_for_any(Expr condition) {
  Expr any;
  for (size_t place = 0; place < count_elements(condition); ++place)
    add_alternative(any, element_of(condition, place));
  return any;
}

}  // namespace

std::vector<SingularPoint> find_singular_points(std::span<const Expr> roots,
                                                std::span<const Expr> variables) {
  std::vector<SingularPoint> candidates, found;
  for (const Expr node : post_order(roots))
    if (info(node.op()).evaluate)
      std::ranges::copy_if(
          singular_points_of(node), std::back_inserter(candidates),
          [](const SingularPoint& point) { return !point.applies.is(0) && !point.argument.constant(); });
  if (candidates.empty()) return found;

  Facts facts(variables);
  const ExprMap<Expr> is_used = conditions_of_use(roots);
  const ExprSet is_first = reached_by_first_formulas(roots);
  for (SingularPoint point : candidates) {
    point.applies = apply(Op::logical_and, point.applies, is_used.at(point.node));
    const bool is_removable = point.kind == Singularity::pole && !is_first.contains(point.node);
    if (!point.applies.is(0) && !is_removable && facts.varies(point.argument)) found.push_back(point);
  }
  return found;
}

ExprMap<Expr> conditions_of_use(std::span<const Expr> roots) {
  ExprMap<Expr> conditions;
  for (const Expr root : roots) conditions[root] = root.graph().constant(1);
  ExprMap<std::vector<Expr>> by_place;  // of the arrays that are indexed
  const std::vector<Expr> nodes = post_order(roots);
  for (const Expr node : std::views::reverse(nodes)) {
    if (node.length() > 0 && by_place.contains(node))
      add_alternative(conditions[node], node.graph().array(by_place.at(node)));
    if (node.operands().empty() || is_plain_array(node)) continue;
    const Expr own = conditions.at(node);
    if (node.op() == Op::element) {
      std::vector<Expr>& places = by_place[node[1]];
      if (places.empty()) places.assign(node[1].length(), node.graph().constant(0));
      for (size_t k = 0; k < count_elements(node); ++k)
        add_alternative(places[place_read(node, k)], element_of(own, k));
      continue;
    }
    for (size_t i = 0; i < node.operands().size(); ++i) {
      if (node[i].operands().empty()) continue;
      Expr condition = node.op() == Op::array ? element_of(own, i) : own;
      if (node.op() == Op::select && i > 0)
        condition = apply(Op::logical_and, condition, i == 1 ? node[0] : apply(Op::logical_not, node[0]));
      add_alternative(conditions[node[i]], node[i].length() > 0 ? condition : holds_for_any(condition));
    }
  }
  return conditions;
}

}  // namespace odec::symbolic
