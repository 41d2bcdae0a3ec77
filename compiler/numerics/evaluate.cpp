#include "compiler/numerics/evaluate.h"

#include <algorithm>

#include "compiler/numerics/matrix_products.h"
#include "compiler/symbolic/arrays.h"

namespace odec::numerics {
namespace {

Bool as_bool(StagedValue value) {
  return value.type() == Type::boolean ? Bool(value.builder(), value.instruction())
                                       : as_real(value.type(), value) != 0;
}

Real floored_modulo(Real a, Real b) {
  // The rounded quotient can be one too high, which shows in the sign.
  const Real quotient = floor(a / b), remainder = select(quotient == 0, a, fma(-quotient, b, a));
  return select(remainder * b < 0, remainder + b, remainder);
}

// The factorial of a whole number is whole, whatever the library's last bit.
Real whole_gamma(Real x) {
  const Real value = math(Op::gamma, x);
  return select(x == floor(x), math(Op::round, value), value);
}

}  // namespace

size_t Computation::cost() const {
  size_t total = 0;
  for (const Expr node : computed)
    total += node.op() == Op::dot ? product_cost(node) : cost_of(node.op()) * count_elements(node);
  return total;
}

Real as_real(Type type, StagedValue value) {
  if (value.type() == Type::boolean) return to_real(type, as_bool(value));
  return to_real(type, Real(value.builder(), value.instruction()));
}

StagedValue evaluate_node(Op op, Type type, std::span<const StagedValue> operands) {
  const auto x = [&](size_t i) { return as_real(type, operands[i]); };
  switch (op) {
    case Op::logical_not: return !as_bool(operands[0]);
    case Op::logical_and:
    case Op::logical_or: return compare(op, as_bool(operands[0]), as_bool(operands[1]));
    case Op::select:
    case Op::blend: return select(as_bool(operands[0]), x(1), x(2));
    case Op::sign: return select(x(0) > 0, 1, select(x(0) < 0, -1, x(0)));
    case Op::modulo: return floored_modulo(x(0), x(1));
    case Op::exprel: return select(x(0) == 0, 1, math(Op::expm1, x(0)) / x(0));
    case Op::gamma: return whole_gamma(x(0));
    case Op::fma: return fma(x(0), x(1), x(2));
    default: break;
  }
  if (info(op).kind == symbolic::OpKind::condition) return compare(op, x(0), x(1));
  return operands.size() == 1 ? math(op, x(0)) : math(op, x(0), x(1));
}

Vec evaluate_straight(Builder& builder, const Computation& computation) {
  ExprMap<StagedValue> values;
  const auto value_of = [&](Expr node, Type wanted) -> StagedValue {
    if (node.constant()) return real(builder, wanted, *node.constant());
    if (!computation.is_leaf(node)) return values.at(node);
    const VecElement element = computation.locate(node, wanted);
    return (*element.vector)[element.index];
  };
  for (const Expr node : computation.order) {
    std::vector<StagedValue> operands;
    for (const Expr operand : node.operands())
      operands.push_back(value_of(operand, computation.type_of(node)));
    values[node] = evaluate_node(node.op(), computation.type_of(node), operands);
  }
  std::vector<Real> results;
  results.reserve(computation.roots.size());
  for (const Expr root : computation.roots)
    results.push_back(as_real(computation.type, value_of(root, computation.type)));
  return {builder, computation.type, std::move(results)};
}

}  // namespace odec::numerics
