#include "compiler/symbolic/expr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/symbolic/arrays.h"

namespace odec::symbolic {
namespace {

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t x = (seed * 0x9e3779b97f4a7c15) ^ value;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }
bool is_literal(Expr e) { return e.op() == Op::constant || e.op() == Op::numbers; }

size_t common_length(std::span<const Expr> operands) {
  size_t length = 0;
  for (const Expr operand : operands) {
    ensure(length == 0 || operand.length() == 0 || operand.length() == length, "arrays of different lengths");
    length = std::max(length, operand.length());
  }
  return length;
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
  if (a->op != b->op) return false;
  if (a->op == Op::numbers)
    return std::ranges::equal(Expr(a).numbers(), Expr(b).numbers(), {}, bits_of, bits_of);
  if (a->op == Op::array) return std::ranges::equal(Expr(a).operands(), Expr(b).operands());
  return a->operands == b->operands && bits_of(a->value) == bits_of(b->value);
}

const Node* Graph::add(Node node) {
  node.number = static_cast<std::uint32_t>(nodes_.size());
  return &nodes_.emplace_back(node);
}

Expr Graph::intern(const Node& node) {
  if (const auto found = interned_.find(&node); found != interned_.end()) return Expr(*found);
  return Expr(*interned_.insert(add(node)).first);
}

template <class Item>
Expr Graph::intern_list(Op op, std::deque<std::vector<Item>>& lists, std::vector<Item> list,
                        std::uint64_t hash) {
  const Node node{.graph = this,
                  .op = op,
                  .value = static_cast<double>(lists.size()),
                  .hash = hash,
                  .length = static_cast<std::uint32_t>(list.size())};
  lists.push_back(std::move(list));
  const Expr known = intern(node);
  if (known.node_->value != node.value) lists.pop_back();
  return known;
}

Expr Graph::constant(double value) {
  if (std::isnan(value)) value = NAN;
  return intern({.graph = this, .op = Op::constant, .value = value, .hash = mix(1, bits_of(value))});
}

Expr Graph::symbol(std::string name, size_t length) {
  const std::uint64_t hash = mix(2, names_.size());
  return Expr(add({.graph = this,
                   .op = Op::symbol,
                   .name = &names_.emplace_back(std::move(name)),
                   .hash = hash,
                   .length = static_cast<std::uint32_t>(length)}));
}

Expr Graph::numbers(std::vector<double> values) {
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, NAN);
  if (std::ranges::all_of(values, [&](double value) { return bits_of(value) == bits_of(values[0]); }))
    return constant(values[0]);
  std::uint64_t hash = 4;
  for (const double value : values) hash = mix(hash, bits_of(value));
  return intern_list(Op::numbers, number_lists_, std::move(values), hash);
}

Expr Graph::array(std::span<const Expr> items) {
  const auto are_all = [&](const auto& test) { return std::ranges::all_of(items, test); };
  ensure(are_all([](Expr e) { return e.length() == 0; }), "an array of arrays");
  const auto tabulate = [&](const auto& literal_of) {
    std::vector<double> values(items.size());
    std::ranges::transform(items, values.begin(), [&](Expr e) { return *literal_of(e).constant(); });
    return numbers(std::move(values));
  };
  if (are_all([&](Expr e) { return e == items[0]; })) return items[0];
  if (are_all(is_literal)) return tabulate(std::identity());
  if (are_all([&](Expr e) { return e.op() == Op::element && e[1] == items[0][1]; }))
    return symbolic::apply(Op::element, tabulate([](Expr e) { return e[0]; }), items[0][1]);
  std::uint64_t hash = 5;
  for (const Expr item : items) hash = mix(hash, item.hash());
  return intern_list(Op::array, item_lists_, std::vector(items.begin(), items.end()), hash);
}

Expr Graph::fold(Op op, std::span<const Expr> literals) {
  const auto evaluate = info(op).evaluate;
  const auto value_at = [&](size_t place) {
    OperandValues values{};
    std::ranges::transform(literals, values.begin(), [&](Expr e) { return number_at(e, place); });
    return evaluate(values);
  };
  std::vector<double> values(common_length(literals));
  for (size_t place = 0; place < values.size(); ++place) values[place] = value_at(place);
  return values.empty() ? constant(value_at(0)) : numbers(std::move(values));
}

// Null if there is none.
Expr Graph::simpler_element(Expr index, Expr array) {
  const auto place_at = [&](size_t own) { return static_cast<size_t>(number_at(index, own)); };
  if (array.length() == 0) return array;
  if (array.op() == Op::element)
    return symbolic::apply(Op::element, symbolic::apply(Op::element, index, array[0]), array[1]);
  if (index.length() == 0 && array.op() == Op::array) return array[place_at(0)];
  if (array.op() == Op::numbers) {
    std::vector<double> values(count_elements(index));
    for (size_t own = 0; own < values.size(); ++own) values[own] = array.numbers()[place_at(own)];
    return numbers(std::move(values));
  }
  size_t in_order = 0;
  while (in_order < index.length() && place_at(in_order) == in_order) ++in_order;
  return in_order == index.length() && in_order == array.length() ? array : Expr{};
}

Expr Graph::apply(Op op, std::span<const Expr> operands) {
  if (op == Op::array) return array(operands);
  ensure(!operands.empty() && std::ssize(operands) == info(op).arity, "wrong number of operands");
  Node node{.graph = this, .op = op, .arity = info(op).arity, .hash = mix(3, std::to_underlying(op))};
  const std::span<Expr> own = std::span(node.operands).first(operands.size());
  std::ranges::copy(operands, own.begin());

  if (info(op).evaluate && std::ranges::all_of(own, is_literal)) return fold(op, own);
  if (op == Op::element)
    if (const Expr simpler = simpler_element(own[0], own[1])) return simpler;
  for (int i = 0; i < leading_conditions(op); ++i) own[i] = as_condition(own[i]);
  if (is_commutative(op) && comes_before(own[1], own[0])) std::swap(own[0], own[1]);
  if (const Expr simpler = exact_identity(op, node.operands[0], node.operands[1], node.operands[2]))
    return simpler;

  node.length = static_cast<std::uint32_t>(op == Op::element ? own[0].length() : common_length(own));
  for (const Expr operand : own) node.hash = mix(node.hash, operand.hash());
  return intern(node);
}

}  // namespace odec::symbolic
