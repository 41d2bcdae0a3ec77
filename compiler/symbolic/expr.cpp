#include "compiler/symbolic/expr.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/support/errors.h"

namespace odec::symbolic {
namespace {

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t x = (seed * 0x9e3779b97f4a7c15) ^ value;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

bool comes_before(Expr a, Expr b) {
  return std::pair(!a.constant(), a.hash()) < std::pair(!b.constant(), b.hash());
}

int leading_conditions(Op op) {
  if (op == Op::logical_and || op == Op::logical_or) return 2;
  return op == Op::logical_not || is_selection(op) ? 1 : 0;
}

Expr as_condition(Expr e) { return e.is_condition() ? e : apply(Op::not_equal, e, e.graph().constant(0)); }

// The operands are in canonical order, so a constant of a commutative operation is `a`.
Expr exact_identity(Op op, Expr a, Expr b, Expr c) {
  const auto negated = [](Expr e) { return e.op() == Op::negate; };
  switch (op) {
    case Op::negate: return negated(a) ? a[0] : Expr{};
    case Op::add: return a.is(0) ? b : negated(b) ? a - b[0] : negated(a) ? b - a[0] : Expr{};
    case Op::subtract: return b.is(0) ? a : a.is(0) ? -b : negated(b) ? a + b[0] : Expr{};
    case Op::multiply: return a.is(1) ? b : a.is(-1) ? -b : Expr{};
    case Op::divide: return b.is(1) ? a : Expr{};
    case Op::power: return b.is(1) ? a : b.is(0) ? a.graph().constant(1) : Expr{};
    case Op::abs: return negated(a) || a.op() == Op::abs ? apply(Op::abs, a[0]) : Expr{};
    case Op::min:
    case Op::max: return a == b ? a : Expr{};
    case Op::logical_not: return a.op() == Op::logical_not ? a[0] : Expr{};
    case Op::logical_and: return a.is(0) || a == b ? a : a.is(1) ? b : Expr{};
    case Op::logical_or: return a.is(1) || a == b ? a : a.is(0) ? b : Expr{};
    case Op::select:
    case Op::blend: return a.is(1) || b == c ? b : a.is(0) ? c : Expr{};
    case Op::component:
    case Op::dot: return b.is(0) ? b : Expr{};
    case Op::join: return a.is(0) ? b : b.is(0) ? a : Expr{};
    case Op::rate: return a.constant() ? a.graph().constant(0) : Expr{};
    default: return {};
  }
}

}  // namespace

bool Graph::SameNode::operator()(const Node* a, const Node* b) const {
  return a->op == b->op && a->operands == b->operands &&
         std::bit_cast<std::uint64_t>(a->value) == std::bit_cast<std::uint64_t>(b->value);
}

const Node* Graph::add(Node node) {
  node.number = static_cast<std::uint32_t>(nodes_.size());
  return &nodes_.emplace_back(node);
}

Expr Graph::intern(const Node& node) {
  if (const auto found = interned_.find(&node); found != interned_.end()) return Expr(*found);
  return Expr(*interned_.insert(add(node)).first);
}

Expr Graph::constant(double value) {
  if (std::isnan(value)) value = NAN;
  return intern({.graph = this,
                 .op = Op::constant,
                 .value = value,
                 .hash = mix(1, std::bit_cast<std::uint64_t>(value))});
}

Expr Graph::symbol(std::string name) {
  const std::uint64_t hash = mix(2, names_.size());
  return Expr(
      add({.graph = this, .op = Op::symbol, .name = &names_.emplace_back(std::move(name)), .hash = hash}));
}

Expr Graph::apply(Op op, std::span<const Expr> operands) {
  ensure(!operands.empty() && std::ssize(operands) == info(op).arity, "wrong number of operands");
  Node node{.graph = this, .op = op, .arity = info(op).arity, .hash = mix(3, static_cast<int>(op))};
  const std::span<Expr> own = std::span(node.operands).first(operands.size());
  std::ranges::copy(operands, own.begin());

  if (info(op).evaluate && std::ranges::all_of(own, [](Expr e) { return e.constant().has_value(); })) {
    OperandValues values{};
    std::ranges::transform(own, values.begin(), [](Expr e) { return *e.constant(); });
    return constant(info(op).evaluate(values));
  }
  for (int i = 0; i < leading_conditions(op); ++i) own[i] = as_condition(own[i]);
  if (is_commutative(op) && comes_before(own[1], own[0])) std::swap(own[0], own[1]);
  if (const Expr simpler = exact_identity(op, node.operands[0], node.operands[1], node.operands[2]))
    return simpler;

  for (const Expr operand : own) node.hash = mix(node.hash, operand.hash());
  return intern(node);
}

}  // namespace odec::symbolic
