#include "compiler/model/dependencies.h"

#include <algorithm>
#include <utility>

#include "compiler/support/diagnostics.h"
#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/traverse.h"

namespace odec::model {

using symbolic::ExprMap;
using symbolic::ExprSet;
using symbolic::Op;

namespace {

std::vector<Link> explicit_rates(const Model& model) {
  std::vector<Link> links;
  for (const State& state : model.states)
    if (state.rate) links.push_back({apply(Op::rate, state.symbol), state.rate});
  return links;
}

// Returns whether it found any. Others may come to light once these are gone.
bool make_cyclic_rates_implicit(Model& model) {
  ExprSet cyclic;
  dependency_order(explicit_rates(model), [&](std::span<const Expr> keys) { cyclic.insert(keys.back()[0]); });
  for (State& state : model.states)
    if (cyclic.contains(state.symbol))
      model.constraints.push_back(
          {state.span, apply(Op::rate, state.symbol) - std::exchange(state.rate, {})});
  return !cyclic.empty();
}

ExprMap<Expr> as_map(const std::vector<Link>& links) {
  ExprMap<Expr> values;
  for (const Link& link : links) values[link.key] = link.value;
  return values;
}

// Pointers to the expressions of a Model or a const Model.
template <class SomeModel>
auto places_in(SomeModel& model) {
  std::vector places{&model.schedule.start,      &model.schedule.warmup,        &model.schedule.duration,
                     &model.schedule.save_every, &model.schedule.summary_every, &model.schedule.sample_every};
  for (auto& parameter : model.parameters) places.push_back(&parameter.value);
  for (auto& state : model.states) places.insert(places.end(), {&state.initial, &state.rate});
  for (auto& constraint : model.constraints) places.push_back(&constraint.residual);
  for (auto& history : model.histories) places.push_back(&history.value);
  for (auto& input : model.inputs) places.push_back(&input.fallback);
  for (auto& event : model.events) {
    places.insert(places.end(),
                  {&event.condition, &event.period, &event.from, &event.delay, &event.priority});
    for (auto& capture : event.captures) places.push_back(&capture.value);
    for (auto& time : event.times) places.push_back(&time);
    for (auto& assignment : event.assignments) places.push_back(&assignment.value);
  }
  for (auto& definition : model.definitions) places.push_back(&definition.value);
  for (auto& saved : model.saved) places.push_back(&saved.value);
  for (auto& summary : model.summaries) places.insert(places.end(), {&summary.subject, &summary.formula});
  for (auto& observation : model.observations)
    for (auto& argument : observation.arguments) places.push_back(&argument);
  for (auto& rule : model.dose_rules)
    places.insert(places.end(), {&rule.lag, &rule.fraction, &rule.rate, &rule.duration});
  std::erase_if(places, [](const Expr* place) { return !*place; });
  return places;
}

void replace_expressions(Model& model, std::span<const Expr> values) {
  const std::vector<Expr*> places = places_in(model);
  for (size_t i = 0; i < places.size(); ++i) *places[i] = values[i];
}

}  // namespace

std::vector<Expr> dependency_order(const std::vector<Link>& links,
                                   const std::function<void(std::span<const Expr>)>& on_cycle) {
  struct Visit {
    Expr node;
    std::span<const Expr> pending;
  };
  constexpr size_t finished = SIZE_MAX;
  const ExprMap<Expr> values = as_map(links);
  ExprMap<size_t> keys_above;  // for a node on the path, how many keys come before it
  std::vector<Expr> order, keys_on_path;
  std::vector<Visit> path;
  const auto enter = [&](Expr node) {
    const auto [entry, is_new] = keys_above.emplace(node, keys_on_path.size());
    if (!is_new && entry->second != finished) on_cycle(std::span(keys_on_path).subspan(entry->second));
    if (!is_new) return;
    const auto link = values.find(node);
    if (link != values.end()) keys_on_path.push_back(node);
    path.push_back({node, link == values.end() ? node.operands() : std::span(&link->second, 1)});
  };
  for (const Link& link : links)
    for (enter(link.key); !path.empty();) {
      if (const auto pending = path.back().pending; !pending.empty()) {
        path.back().pending = pending.subspan(1);
        enter(pending.front());
        continue;
      }
      order.push_back(path.back().node);
      keys_on_path.resize(std::exchange(keys_above[order.back()], finished));
      path.pop_back();
    }
  return order;
}

std::vector<Expr> expressions_of(const Model& model) {
  std::vector<Expr> values;
  for (const Expr* place : places_in(model)) values.push_back(*place);
  return values;
}

void rewrite_expressions(Model& model, const std::function<Expr(Expr, Expr)>& rule) {
  replace_expressions(model, symbolic::rewrite(expressions_of(model), rule));
}

void lower_second_derivatives(Model& model) {
  const auto is_second = [](Expr e) { return e.op() == Op::rate && e[0].op() == Op::rate; };
  if (std::ranges::none_of(symbolic::post_order(expressions_of(model)), is_second)) return;
  ExprMap<Expr> rates;
  for (const State& state : model.states) rates[state.symbol] = state.rate;
  rewrite_expressions(model, [&](Expr, Expr e) {
    const bool is_of_state = is_second(e) && rates.contains(e[0][0]) && rates.contains(rates.at(e[0][0]));
    return is_of_state ? apply(Op::rate, rates.at(e[0][0])) : e;
  });
  for (const Constraint& constraint : model.constraints)
    for (const Expr e : symbolic::post_order(std::span(&constraint.residual, 1)))
      if (is_second(e) && rates.contains(e[0][0]) && !rates.at(e[0][0]))
        fail(constraint.span, "this equation needs an initial value for `" + e[0][0].name() + "'`",
             "declare it with `state " + e[0][0].name() + "' = …`");
}

void resolve_rates(Model& model) {
  if (!std::ranges::contains(symbolic::post_order(expressions_of(model)), Op::rate, &Expr::op)) return;
  // What needs what is a question about single elements.
  replace_expressions(model, symbolic::write_out_arrays(expressions_of(model)));
  while (make_cyclic_rates_implicit(model)) {
  }

  std::vector<Link> links = explicit_rates(model);
  for (const Parameter& parameter : model.parameters)
    links.push_back({apply(Op::rate, parameter.symbol), model.graph->constant(0)});
  const ExprMap<Expr> rates = as_map(links);
  ExprMap<Expr> resolved;
  for (const Expr node : dependency_order(links, {})) {
    if (const auto rate = rates.find(node); rate != rates.end()) {
      resolved[node] = resolved.at(rate->second);
      continue;
    }
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(resolved.at(operand));
    resolved[node] = symbolic::with_operands(node, operands);
  }
  replace_expressions(model, symbolic::substitute(expressions_of(model), resolved));
}

}  // namespace odec::model
