#include "compiler/model/event_locals.h"

#include <fmt/format.h>

#include <numbers>

namespace odec::model {
namespace {

using symbolic::Op;

// A sample of the distribution that `call` names, as a formula of uniform numbers from (0, 1).
Expr sample_of(const syntax::Expression& call, const std::vector<Expr>& arguments,
               const std::function<Expr()>& uniform) {
  const auto is = [&](std::string_view name, size_t arity) {
    return call.kind == syntax::Kind::call && call.name == name && arguments.size() == arity;
  };
  const auto between = [&](Expr low, Expr high) { return low + (high - low) * uniform(); };
  // Box and Muller's transform.
  const auto normal = [&] {
    const Expr radius = apply(Op::sqrt, -2 * apply(Op::log, uniform()));
    return arguments[0] + arguments[1] * (radius * apply(Op::cos, 2 * std::numbers::pi * uniform()));
  };
  if (is("uniform", 2)) return between(arguments[0], arguments[1]);
  if (is("loguniform", 2))
    return apply(Op::exp, between(apply(Op::log, arguments[0]), apply(Op::log, arguments[1])));
  if (is("normal", 2)) return normal();
  if (is("lognormal", 2)) return apply(Op::exp, normal());
  if (is("exponential", 1)) return -arguments[0] * apply(Op::log, uniform());
  fail(call.span, "expected a distribution",
       "there are uniform(a, b), loguniform(a, b), normal(mean, sd), lognormal(mu, sigma) and "
       "exponential(mean)");
}

}  // namespace

Scope add_event_locals(Event& event, const syntax::Event& written, const Scope& scope, Expander& expander) {
  symbolic::Graph& graph = expander.time().graph();
  Scope inner = scope;
  const auto declare = [&](const syntax::Expression& name, Value value) {
    if (inner.find(name.name)) fail(name.span, fmt::format("this event already has a `{}`", name.name));
    inner.locals.emplace_back(name.name, std::move(value));
  };
  for (const syntax::EventLocal& capture : written.captures) {
    Value value = expander.expand(capture.value, scope);
    for (Expr& item : value.items)
      item = event.captures.emplace_back(graph.symbol(capture.name.name), item).symbol;
    declare(capture.name, std::move(value));
  }
  for (const syntax::EventLocal& draw : written.draws) {
    std::vector<Expr> arguments;
    for (const syntax::Expression& operand : draw.value.operands)
      arguments.push_back(expander.scalar(operand, inner));
    const auto uniform = [&] { return event.draws.emplace_back(graph.symbol(draw.name.name)); };
    declare(draw.name, Value::of(sample_of(draw.value, arguments, uniform)));
  }
  return inner;
}

}  // namespace odec::model
