#include "compiler/symbolic/radii.h"

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/matrix.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

Expr magnitude(Expr e) { return apply(Op::abs, e); }
Expr positive_part(Expr e) { return apply(Op::max, e, e.graph().constant(0)); }
// A radius of 0 is known to be exactly that, whatever it is multiplied by.
Expr times(Expr factor, Expr radius) {
  return radius.is(0) || factor.is(0) ? radius.graph().constant(0) : factor * radius;
}

// The sum of |∂node/∂operand| times each operand's share.
Expr propagate(Expr node, const ExprMap<Expr>& shares) {
  if (is_selection(node.op())) return apply(node.op(), node[0], shares.at(node[1]), shares.at(node[2]));
  if (is_linear_map(node)) return map_magnitudes(node, [&](Expr e) { return shares.at(e); });
  const OpInfo& op = info(node.op());
  Expr sum = node.graph().constant(0);
  for (int i = 0; op.partial && i < op.arity; ++i)
    if (!shares.at(node[i]).is(0)) sum = sum + times(magnitude(op.partial(node, i)), shares.at(node[i]));
  return sum;
}

// At least e^r - 1 - r for r up to 4, which is as far as a resolved argument moves.
Expr exponential_remainder(Expr r) {
  const Expr root = 1 + 0.25 * r, square = root * root;
  return times(square * square - 1, r);
}

}  // namespace

Radii::Radii(std::span<const Expr> roots, std::span<const ExprMap<Expr>> directions) {
  const std::vector<Expr> nodes = post_order(roots);
  for (const ExprMap<Expr>& direction : directions) {
    const std::vector<Expr> slopes = differentiate(nodes, direction);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (is_vector(nodes[i])) continue;
      Expr& sum = slopes_.try_emplace(nodes[i], nodes[i].graph().constant(0)).first->second;
      sum = sum + magnitude(slopes[i]);
    }
  }
}

Expr Radii::of(Expr node) {
  for (const Expr e : post_order(std::span(&node, 1), [&](Expr x) { return remainders_.contains(x); }))
    if (!remainders_.contains(e))
      remainders_.emplace(
          e, e.operands().empty() ? e.graph().constant(0) : propagate(e, remainders_) + higher_order(e));
  return radius(node);
}

Expr Radii::radius(Expr node) const {
  return slopes_.contains(node) ? slopes_.at(node) + remainders_.at(node) : remainders_.at(node);
}

Expr Radii::higher_order(Expr node) const {
  if (is_linear_map(node)) return node.graph().constant(0);
  const Expr a = node[0], b = node.operands().back(), ra = radius(a), rb = radius(b);
  const Expr zero = node.graph().constant(0);
  const OpInfo& op = info(node.op());
  if ((ra.is(0) && rb.is(0)) || !op.partial) return zero;
  if (node.op() == Op::multiply) return times(ra, rb);
  if (node.op() == Op::power && !rb.is(0))
    return times(magnitude(node), exponential_remainder(magnitude(apply(Op::log, magnitude(a))) * rb));
  if (node.op() == Op::power) {
    if (b.is(2)) return ra * ra;
    const Expr rise = apply(Op::power, magnitude(a) + ra, b) - magnitude(node);
    return b.constant().value_or(2) > 1 ? positive_part(rise - magnitude(op.partial(node, 0)) * ra) : zero;
  }
  if (node.op() == Op::hypot) return (ra + rb) * apply(Op::min, zero + 1, (ra + rb) / node);
  if (op.traits.continuity == Continuity::kink)
    return positive_part(ra + rb - (op.arity == 1 ? 2 * magnitude(a) : magnitude(a - b)));
  switch (op.traits.growth) {
    case Growth::exponential: return times(magnitude(node), exponential_remainder(ra));
    case Growth::saturating: return times(magnitude(op.partial(node, 0)), exponential_remainder(ra));
    case Growth::periodic: return 0.5 * (ra * ra);
    case Growth::algebraic: break;
  }
  return zero;
}

}  // namespace odec::symbolic
