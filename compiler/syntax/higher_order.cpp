#include "compiler/syntax/higher_order.h"

#include "compiler/support/diagnostics.h"

namespace odec::syntax {

Statement link_derivative(Statement& declaration) {
  const Span& span = declaration.target.span;
  if (declaration.role != Role::state)
    fail(span, "only a state can have a derivative with an initial value", "declare it with `state`");
  Expression owner = declaration.target, derivative = declaration.target;
  owner.name.pop_back();
  for (Expression& subscript : derivative.operands)
    if (subscript.kind == Kind::binding) subscript = make_name(subscript.span, subscript.name);
  // A choice between equal values is that value, for each element of the condition.
  if (owner.kind == Kind::name)
    declaration.value =
        make_node(Kind::conditional, declaration.value.span, {owner, declaration.value, declaration.value});
  return {Role::rate, std::move(owner), std::move(derivative)};
}

void name_derivative(Expression& e) {
  const Expression* inner = &e;
  std::string primes;
  for (; inner->kind == Kind::prime; inner = &inner->operands.front()) primes += '\'';
  if (inner->kind != Kind::name && inner->kind != Kind::index) return;
  Expression named = *inner;
  named.name += primes;
  named.span = e.span;
  e = std::move(named);
}

}  // namespace odec::syntax
