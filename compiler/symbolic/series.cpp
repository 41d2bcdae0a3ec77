#include "compiler/symbolic/series.h"

#include <algorithm>

#include "compiler/symbolic/powers.h"
#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {
namespace {

// A coefficient of 0 is known to be exactly that, whatever it is multiplied by.
Expr times(Expr a, Expr b) { return a.is(0) ? a : b.is(0) ? b : a * b; }
Expr times(double a, Expr b) { return times(b.graph().constant(a), b); }

// A root has no series at 0. Zeros are right for as long as it stays there, and otherwise they show as an
// error.
Expr inverse_or_zero(Expr e) {
  const Expr zero = e.graph().constant(0);
  return apply(Op::blend, apply(Op::equal, e, zero), zero, 1 / e);
}

bool has_own_recurrence(Op op) {
  using enum Op;
  for (const Op own :
       {negate, add, subtract, multiply, divide, power, sqrt, rsqrt, cbrt, hypot, select, blend})
    if (op == own) return true;
  return false;
}

}  // namespace

Series::Series(std::span<const Expr> roots, std::span<const Expr> variables)
    : variables_(variables.begin(), variables.end()) {
  for (const Expr variable : variables) coefficients_[variable] = {variable};
  // The recurrence for a power divides by the base, which may well be 0 under a whole exponent.
  roots_ = expand_whole_powers(roots);
  for (const Expr root : roots_) include(root);
  // The chain rule needs the series of the partial derivatives, but only to the order before.
  for (size_t i = 0; i < nodes_.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
    const Expr node = nodes_[i];
    const OpInfo& op = info(node.op());
    if (node.op() == Op::power && coefficients_.contains(node[1])) include(node[1] * apply(Op::log, node[0]));
    if (has_own_recurrence(node.op()) || !op.partial) continue;
    for (int operand = 0; operand < op.arity; ++operand) include(op.partial(node, operand));
  }
}

void Series::include(Expr root) {
  const auto varies = [&](Expr e) { return coefficients_.contains(e); };
  const auto is_known = [&](Expr e) { return varies(e) || fixed_.contains(e); };
  for (const Expr node : post_order(std::span(&root, 1), is_known)) {
    if (is_known(node)) continue;
    if ((info(node.op()).partial || is_selection(node.op())) &&
        std::ranges::any_of(node.operands(), varies)) {
      coefficients_[node] = {node};
      nodes_.push_back(node);
    } else {
      fixed_.insert(node);
    }
  }
}

Expr Series::coefficient(Expr node, size_t order) const {
  if (order == 0) return node;
  return coefficients_.contains(node) ? coefficients_.at(node).at(order) : node.graph().constant(0);
}

// The sum of a[j]*b[order - j] for j from `first` to `last`. The terms with the newest coefficients come
// last, so that the rest of the sum need not wait for them.
Expr Series::convolve(Expr a, Expr b, size_t first, size_t last) const {
  Expr sum = a.graph().constant(0);
  const auto add = [&](size_t j) { sum = sum + times(coefficient(a, j), coefficient(b, order_ - j)); };
  for (size_t j = std::max<size_t>(first, 1); j <= last; ++j) add(j);
  if (first == 0) add(0);
  return sum;
}

Expr Series::square(Expr a, size_t first) const {
  const Expr doubled = times(2, convolve(a, a, first, (order_ - 1) / 2));
  return order_ % 2 == 0 ? doubled + convolve(a, a, order_ / 2, order_ / 2) : doubled;
}

// From a u' = p u a', for u = a^p.
Expr Series::power(Expr node, Expr exponent) const {
  const auto k = static_cast<double>(order_);
  Expr sum = node.graph().constant(0);
  for (size_t j = 1; j <= order_; ++j) {
    const auto share = static_cast<double>(j) / k;
    sum = sum + times(times(exponent * share - (1 - share), coefficient(node[0], j)),
                      coefficient(node, order_ - j));
  }
  return times(sum, inverse_or_zero(node[0]));
}

// From u' = the sum of partial*operand'.
Expr Series::by_chain_rule(Expr node) const {
  Expr sum = node.graph().constant(0);
  const auto add = [&](Expr partial, Expr operand) {
    for (size_t j = 1; j <= order_; ++j)
      sum = sum +
            times(times(static_cast<double>(j), coefficient(operand, j)), coefficient(partial, order_ - j));
  };
  if (node.op() == Op::power)
    add(node, node[1] * apply(Op::log, node[0]));
  else
    for (int i = 0; i < info(node.op()).arity; ++i) add(info(node.op()).partial(node, i), node[i]);
  return times(1 / static_cast<double>(order_), sum);
}

Expr Series::next_coefficient(Expr node) const {
  const auto newest = [&](int operand) { return coefficient(node[operand], order_); };
  switch (node.op()) {
    case Op::negate: return times(-1, newest(0));
    case Op::add: return newest(0) + newest(1);
    case Op::subtract: return newest(0) - newest(1);
    case Op::multiply: return node[0] == node[1] ? square(node[0], 0) : convolve(node[0], node[1], 0, order_);
    case Op::divide: return times(newest(0) - convolve(node[1], node, 1, order_), 1 / node[1]);
    case Op::sqrt: return times(newest(0) - square(node, 1), 0.5 * inverse_or_zero(node));
    case Op::hypot:
      return times(square(node[0], 0) + square(node[1], 0) - square(node, 1), 0.5 * inverse_or_zero(node));
    case Op::rsqrt: return power(node, node.graph().constant(-0.5));
    case Op::cbrt: return power(node, node.graph().constant(1.0 / 3));
    case Op::power: return coefficients_.contains(node[1]) ? by_chain_rule(node) : power(node, node[1]);
    case Op::select:
    case Op::blend: return apply(node.op(), node[0], newest(1), newest(2));
    default: return by_chain_rule(node);
  }
}

std::vector<Expr> Series::extend(std::span<const Expr> coefficients) {
  ++order_;
  for (size_t i = 0; i < variables_.size(); ++i) coefficients_.at(variables_[i]).push_back(coefficients[i]);
  for (const Expr node : nodes_) coefficients_.at(node).push_back(next_coefficient(node));
  std::vector<Expr> result;
  result.reserve(roots_.size());
  for (const Expr root : roots_) result.push_back(coefficient(root, order_));
  return result;
}

}  // namespace odec::symbolic
