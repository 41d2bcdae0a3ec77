// The rules for what each part of a model may depend on.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/model/assemble.h"
#include "compiler/model/dependencies.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::model {
namespace {

using symbolic::ExprSet;
using symbolic::Op;

// Expressions to which one rule applies.
struct CheckedExpressions {
  std::vector<Expr> values;
  std::vector<std::pair<Span, std::string>> places;

  void add(Expr value, const Span& span, std::string description) {
    if (!value) return;
    values.push_back(value);
    places.emplace_back(span, std::move(description));
  }
};

template <class Items>
void insert_symbols(ExprSet& symbols, const Items& items) {
  for (const auto& item : items) symbols.insert(item.symbol);
}

ExprSet rates_under(std::span<const Expr> roots) {
  ExprSet rates;
  for (const Expr node : symbolic::post_order(roots))
    if (node.op() == Op::rate) rates.insert(node);
  return rates;
}

void forbid(const CheckedExpressions& parts, const ExprSet& forbidden, std::string_view rule,
            Diagnostics& diagnostics) {
  if (forbidden.empty()) return;
  const ExprSet tainted = symbolic::dependents(parts.values, forbidden);
  for (size_t i = 0; i < parts.values.size(); ++i) {
    if (!tainted.contains(parts.values[i])) continue;
    Expr culprit = parts.values[i];
    while (!forbidden.contains(culprit))
      culprit = *std::ranges::find_if(culprit.operands(), [&](Expr e) { return tainted.contains(e); });
    const auto& [span, description] = parts.places[i];
    diagnostics.add({span,
                     fmt::format("{} depends on {}", description,
                                 culprit.op() == Op::rate   ? "a rate with no formula of its own"
                                 : culprit.op() == Op::past ? "a delayed value"
                                                            : "`" + culprit.name() + "`"),
                     std::string(rule)});
  }
}

void require_linear(const CheckedExpressions& parts, const ExprSet& sources, std::string_view what,
                    Diagnostics& diagnostics) {
  if (sources.empty()) return;
  symbolic::Facts facts(sources.values());
  for (size_t i = 0; i < parts.values.size(); ++i)
    if (facts.degree(parts.values[i]) > 1)
      diagnostics.add(
          {parts.places[i].first, fmt::format("{} is not linear in {}", parts.places[i].second, what)});
}

void check_fixed_parts(const Model& model, Diagnostics& diagnostics) {
  CheckedExpressions parts;
  for (const Parameter& p : model.parameters)
    parts.add(p.value, p.span, fmt::format("the parameter `{}`", p.name));
  for (const Input& i : model.inputs)
    parts.add(i.fallback, i.span, fmt::format("the default of `{}`", i.name));
  for (const Event& event : model.events) {
    for (const Expr time : event.times) parts.add(time, event.span, "the time of this event");
    for (const Expr time : {event.period, event.from}) parts.add(time, event.span, "the time of this event");
  }
  for (const DoseRule& rule : model.dose_rules)
    for (const Expr setting : {rule.lag, rule.fraction, rule.rate, rule.duration})
      parts.add(setting, rule.span, "this dose");
  parts.add(model.schedule.start, {}, "--start");
  parts.add(model.schedule.warmup, {}, "--warmup");
  parts.add(model.schedule.duration, {}, "--duration");
  for (const WarmupValue& held : model.warmup_values) parts.add(held.value, {}, "--warmup-set");
  parts.add(model.schedule.save_every, {}, "--save-every");
  parts.add(model.schedule.summary_every, {}, "--summary-every");
  parts.add(model.schedule.sample_every, {}, "--sample-every");
  ExprSet varying{model.time};
  insert_symbols(varying, model.states);
  insert_symbols(varying, model.inputs);
  insert_symbols(varying, model.noises);
  for (const Expr rate : rates_under(parts.values)) varying.insert(rate);
  forbid(parts, varying, "it can use only parameters and constants", diagnostics);
}

void check_initial_values(const Model& model, Diagnostics& diagnostics) {
  CheckedExpressions parts;
  for (const State& s : model.states)
    parts.add(s.initial, s.span, fmt::format("the initial value of `{}`", s.name));
  ExprSet forbidden = rates_under(parts.values);
  for (const Expr node : symbolic::post_order(parts.values))
    if (node.op() == Op::past) forbidden.insert(node);
  insert_symbols(forbidden, model.inputs);
  insert_symbols(forbidden, model.noises);
  forbid(parts, forbidden, "it can use parameters, `t` and other initial values", diagnostics);
}

void check_equations(const Model& model, Diagnostics& diagnostics) {
  CheckedExpressions rates, constraints;
  for (const State& s : model.states) rates.add(s.rate, s.span, fmt::format("the rate of `{}`", s.name));
  for (const Constraint& c : model.constraints) constraints.add(c.residual, c.span, "this equation");
  ExprSet rates_and_noises = rates_under(constraints.values);
  require_linear(constraints, rates_and_noises, "the rates", diagnostics);

  CheckedExpressions others, differential;
  const ExprSet with_rates = symbolic::dependents(constraints.values, rates_and_noises);
  for (const Constraint& c : model.constraints)
    (with_rates.contains(c.residual) ? differential : others).add(c.residual, c.span, "this equation");
  insert_symbols(rates_and_noises, model.noises);
  if (!model.noises.empty())
    require_linear(differential, rates_and_noises, "the rates and the noise", diagnostics);
  for (const Event& event : model.events) {
    for (const Expr part : {event.condition, event.delay, event.priority})
      others.add(part, event.span, "this event");
    for (const Capture& capture : event.captures) others.add(capture.value, event.span, "this event");
    for (const Assignment& assignment : event.assignments)
      others.add(assignment.value, event.span, "this event");
  }
  for (const NamedExpr& saved : model.saved)
    others.add(saved.value, {}, fmt::format("--save {}", saved.name));
  for (const Summary& summary : model.summaries) others.add(summary.subject, summary.span, "this summary");
  for (const Observation& observation : model.observations)
    for (const Expr argument : observation.arguments)
      others.add(argument, observation.span, "this observation");
  ExprSet noises;
  insert_symbols(noises, model.noises);
  require_linear(rates, noises, "the noise", diagnostics);
  forbid(others, noises, "noise can enter only the equations that give rates", diagnostics);
}

void check_cycles(const Model& model) {
  std::vector<Link> links;
  symbolic::ExprMap<Span> spans;
  const auto add = [&](Expr symbol, Expr value, const Span& span) {
    if (value.constant()) return;
    links.push_back({symbol, value});
    spans[symbol] = span;
  };
  for (const Parameter& p : model.parameters) add(p.symbol, p.value, p.span);
  for (const State& s : model.states) add(s.symbol, s.initial, s.span);
  dependency_order(links, [&](std::span<const Expr> symbols) {
    std::vector<std::string> members;
    for (const Expr symbol : symbols) members.push_back(symbol.name());
    fail_on_cycle(spans.at(symbols.front()), members);
  });
}

}  // namespace

void check_model(const Model& model, Diagnostics& diagnostics) {
  check_fixed_parts(model, diagnostics);
  check_initial_values(model, diagnostics);
  check_equations(model, diagnostics);
  diagnostics.attempt([&] { check_cycles(model); });
}

}  // namespace odec::model
