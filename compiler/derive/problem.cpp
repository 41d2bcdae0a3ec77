#include "compiler/derive/problem.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/symbolic/print.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {

std::vector<Expr> Problem::symbols() const {
  std::vector<Expr> result(variables.size());
  std::ranges::transform(variables, result.begin(), &Variable::symbol);
  return result;
}

std::vector<Expr> Problem::moving_symbols() const {
  std::vector<Expr> result = symbols();
  result.push_back(time);
  return result;
}

std::vector<Expr> Problem::equations() const {
  std::vector<Expr> result(variables.size());
  std::ranges::transform(variables, result.begin(), &Variable::equation);
  return result;
}

ExprMap<Expr> Problem::rates() const {
  ExprMap<Expr> result{{time, graph->constant(1)}};
  for (const Variable& variable : std::span(variables).first(differential))
    result[variable.symbol] = variable.equation;
  return result;
}

size_t Problem::index_of(Expr symbol) const {
  return std::ranges::find(variables, symbol, &Variable::symbol) - variables.begin();
}

std::vector<size_t> Problem::indices_of(std::span<const Expr> symbols) const {
  ExprMap<size_t> places;
  for (const Variable& variable : variables) places.emplace(variable.symbol, places.size());
  std::vector<size_t> indices(symbols.size());
  std::ranges::transform(symbols, indices.begin(), [&](Expr symbol) { return places.at(symbol); });
  return indices;
}

std::vector<Expr> Problem::discrete_symbols(Discrete group) const {
  const auto column = [](const auto& rows, auto member) {
    std::vector<Expr> symbols(rows.size());
    std::ranges::transform(rows, symbols.begin(), member);
    return symbols;
  };
  switch (group) {
    case Discrete::knot: return forcing.knot ? std::vector{forcing.knot} : std::vector<Expr>{};
    case Discrete::coefficients: return forcing.coefficients;
    case Discrete::infusions: return forcing.infusions;
    case Discrete::covariates: return regimen.covariates;
    case Discrete::dose_shifts: return regimen.shifts;
    case Discrete::time_modes: return column(time_switches, &Switch::mode);
    case Discrete::state_modes: return column(signs_then_floors(), &Switch::mode);
    case Discrete::lyapunov: {
      std::vector<Expr> symbols = lyapunov.offsets;
      if (lyapunov.decay) symbols.insert(symbols.begin(), lyapunov.decay);
      return symbols;
    }
    case Discrete::event_locals: {
      std::vector<Expr> locals;
      for (const Event& event : events) {
        for (const Assignment& capture : event.captures) locals.push_back(capture.symbol);
        locals.append_range(event.draws);
      }
      return locals;
    }
    case Discrete::forward_times: return forward_step.times;
    case Discrete::forward_coefficients: return forward_step.coefficients;
    case Discrete::pieces: return delays.piece_symbols();
    case Discrete::arrivals: return delays.arrivals;
    case Discrete::surfaces: return discrete_symbols_of(surfaces);
    case Discrete::shifts: return column(saltation.shifts, &Assignment::symbol);
    case Discrete::slopes: break;
  }
  return saltation.slopes;
}

std::vector<Switch> Problem::signs_then_floors() const {
  std::vector<Switch> switches = state_switches;
  std::ranges::stable_sort(switches, {}, &Switch::is_floor);
  return switches;
}

std::vector<std::string> Problem::data_files() const {
  std::vector<std::string> files;
  for (const model::Summary& summary : summaries)
    if (!summary.data_file.empty() && !std::ranges::contains(files, summary.data_file))
      files.push_back(summary.data_file);
  return files;
}

std::vector<Expr*> Problem::followed_expressions() {
  std::vector<Expr*> found;
  for (Variable& variable : variables) found.push_back(&variable.equation);
  for (Expr& invariant : invariants) found.push_back(&invariant);
  for (Surface& surface : surfaces) found.append_range(surface.followed_expressions());
  for (Event& event : events)
    found.insert(found.end(), {&event.level, &event.jumping_difference, &event.guard});
  for (Summary& summary : summaries) found.push_back(&summary.subject);
  std::erase_if(found, [](const Expr* e) { return !*e; });
  return found;
}

std::vector<Expr*> Problem::all_expressions() {
  std::vector<Expr*> found = followed_expressions();
  found.insert(found.end(), {&schedule.start, &schedule.warmup, &schedule.duration, &schedule.save_every,
                             &schedule.summary_every, &schedule.sample_every});
  for (Perturbation& perturbation : perturbations) found.push_back(&perturbation.value);
  for (Expr& requirement : requirements) found.push_back(&requirement);
  found.append_range(delays.expressions());
  for (Surface& surface : surfaces) found.append_range(surface.other_expressions());
  for (Expr& margin : domain_margins) found.push_back(&margin);
  for (Variable& variable : variables) found.push_back(&variable.initial);
  for (auto* switches : {&time_switches, &state_switches})
    for (Switch& each : *switches) found.push_back(&each.argument);
  for (Event& event : events) {
    found.insert(found.end(),
                 {&event.level_before_start, &event.loses_rebound, &event.delay, &event.priority});
    for (Expr& time : event.times) found.push_back(&time);
    for (Assignment& capture : event.captures) found.push_back(&capture.value);
    for (Assignment& assignment : event.assignments) found.push_back(&assignment.value);
  }
  for (Summary& summary : summaries)
    found.insert(found.end(), {&summary.tangent, &summary.gain_at_jump, &summary.term, &summary.formula});
  for (auto* list : {&observations.arguments, &observations.logarithms})
    for (Expr& argument : *list) found.push_back(&argument);
  for (Regimen::Effect& effect : regimen.effects) {
    found.insert(found.end(), {&effect.lag, &effect.length});
    for (auto* list : {&effect.boluses, &effect.rates})
      for (Expr& amount : *list) found.push_back(&amount);
  }
  for (auto* assignments : {&saltation.shifts, &saltation.before, &saltation.after})
    for (Assignment& assignment : *assignments) found.push_back(&assignment.value);
  for (auto* outputs : {&final, &series})
    for (NamedExpr& output : *outputs) found.push_back(&output.value);
  std::erase_if(found, [](const Expr* e) { return !*e; });
  return found;
}

std::vector<Expr> values_at(const std::vector<Expr*>& expressions) {
  std::vector<Expr> values(expressions.size());
  std::ranges::transform(expressions, values.begin(), [](const Expr* e) { return *e; });
  return values;
}

void rewrite_in_place(const std::vector<Expr*>& expressions, const Rewriter& rewriter) {
  const std::vector<Expr> roots = rewriter(values_at(expressions));
  for (size_t i = 0; i < roots.size(); ++i) *expressions[i] = roots[i];
}

std::vector<double> values_by_default(const Problem& problem, std::span<const Expr> roots) {
  ExprMap<Expr> at_start{{problem.time, problem.schedule.start}};
  for (const Variable& variable : problem.variables) at_start[variable.symbol] = variable.initial;
  const ExprSet settable(problem.run_inputs.begin(),
                         problem.run_inputs.begin() + std::ssize(problem.settable));
  const auto as_number = [&](Expr original, Expr rebuilt) {
    const bool is_free = original.op() == symbolic::Op::symbol || original.op() == symbolic::Op::rate;
    return is_free ? problem.graph->constant(settable.contains(original) ? NAN : 0) : rebuilt;
  };
  std::vector<double> values;
  for (const Expr number : rewrite(substitute(roots, at_start), as_number))
    values.push_back(number.constant().value_or(NAN));
  return values;
}

std::string print(const Problem& problem) {
  std::vector<Expr> roots;
  std::vector<std::string> labels;
  const auto add = [&](std::string label, Expr value) {
    labels.push_back(std::move(label));
    roots.push_back(value);
  };
  for (size_t i = 0; i < problem.variables.size(); ++i) {
    const Variable& variable = problem.variables[i];
    add(variable.name + "(0)", variable.initial);
    add(i < problem.differential ? variable.name + "'" : "residual for " + variable.name, variable.equation);
  }
  for (const Expr invariant : problem.invariants) add("invariant", invariant);
  for (const auto* switches : {&problem.time_switches, &problem.state_switches})
    for (const Switch& each : *switches)
      add(fmt::format("{} of {}{}", each.mode.name(), each.is_floor ? "floor" : "sign",
                      switches == &problem.time_switches ? " in time" : ""),
          each.argument);
  for (const Event& event : problem.events) {
    add("event level", event.level);
    for (const Expr time : event.times) add("  at", time);
    if (event.delay) add("  after", event.delay);
    if (event.priority) add("  priority", event.priority);
    for (const auto& [symbol, value] : event.captures) add("  capture " + symbol.name(), value);
    for (const auto& [symbol, value] : event.assignments) add("  then " + symbol.name(), value);
  }
  return symbolic::print(roots, labels);
}

}  // namespace odec::derive
