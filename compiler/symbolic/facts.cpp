#include "compiler/symbolic/facts.h"

#include <algorithm>
#include <cmath>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

int degree_from_operands(Expr node, const ExprMap<int>& degrees) {
  const auto of = [&](int operand) { return degrees.at(node[operand]); };
  int highest = 0;
  for (const Expr operand : node.operands()) highest = std::max(highest, degrees.at(operand));
  if (highest == 0) return 0;
  switch (node.op()) {
    case Op::component:
    case Op::join:
    case Op::dot:
    case Op::array:
    case Op::element:
    case Op::negate:
    case Op::add:
    case Op::subtract: return highest;
    case Op::multiply: return of(0) + of(1);
    case Op::divide: return of(1) == 0 ? highest : Facts::not_polynomial;
    case Op::power:
      return small_integer(node[1]) > 0 ? of(0) * static_cast<int>(*node[1].constant())
                                        : Facts::not_polynomial;
    case Op::select:
    case Op::blend: return of(0) == 0 ? highest : Facts::not_polynomial;
    default: return Facts::not_polynomial;
  }
}

}  // namespace

Facts::Facts(std::span<const Expr> variables) {
  for (const Expr variable : variables) add_variable(variable);
}

int Facts::degree(Expr e) {
  if (const auto known = degrees_.find(e); known != degrees_.end()) return known->second;
  for (const Expr node : post_order(std::span(&e, 1), [&](Expr x) { return degrees_.contains(x); }))
    if (!degrees_.contains(node))
      degrees_.emplace(node, std::min(degree_from_operands(node, degrees_), not_polynomial));
  return degrees_.at(e);
}

int Facts::degree(std::span<const Expr> expressions) {
  int highest = 0;
  for (const Expr e : expressions) highest = std::max(highest, degree(e));
  return highest;
}

Interval Facts::range(Expr e) {
  const Interval all;
  for (const Expr node : post_order(std::span(&e, 1), [&](Expr x) { return ranges_.contains(x); })) {
    if (ranges_.contains(node)) continue;
    Interval own = node.constant() ? Interval{*node.constant(), *node.constant()} : all;
    if (node.op() == Op::numbers) own = {std::ranges::min(node.numbers()), std::ranges::max(node.numbers())};
    ranges_.emplace(node, node.operands().empty()
                              ? Bounds{e.graph().constant(own.low), e.graph().constant(own.high)}
                              : enclose_node(node, ranges_));
  }
  // fmax and fmin pass over the NaN of inf - inf.
  const auto& [low, high] = ranges_.at(e);
  return {std::fmax(low.constant().value_or(NAN), all.low),
          std::fmin(high.constant().value_or(NAN), all.high)};
}

Expr is_root_exponent(Expr exponent) {
  return apply(Op::logical_and, apply(Op::less, exponent.graph().constant(0), exponent),
               apply(Op::not_equal, exponent, apply(Op::floor, exponent)));
}

Interval domain_of(Expr node) {
  if (node.op() != Op::power) return traits(node.op()).domain;
  const std::optional<double> exponent = node[1].constant();
  return exponent && *exponent == std::round(*exponent) ? Interval{} : Interval{.low = 0};
}

bool grows_exponentially(Expr node) {
  return traits(node.op()).growth == Growth::exponential || (node.op() == Op::power && !node[1].constant());
}

bool absorbs_overflow(Expr node, int operand) {
  if (node.op() == Op::divide) return operand == 1;
  if (node.op() == Op::power) return operand == 0 ? node[1].constant().value_or(-1) < 0 : true;
  const OpInfo& op = info(node.op());
  const auto is_finite_at = [&](double x) { return std::isfinite(op.evaluate({x, 0, 0})); };
  return op.kind == OpKind::function && (is_finite_at(INFINITY) || is_finite_at(-INFINITY));
}

}  // namespace odec::symbolic
