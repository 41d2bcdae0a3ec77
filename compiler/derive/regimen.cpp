#include "compiler/derive/regimen.h"

#include <fmt/format.h>

#include "compiler/model/delays.h"
#include "compiler/support/errors.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using symbolic::Op;

Expr choose(Expr condition, Expr then, Expr otherwise) {
  return apply(Op::blend, condition, then, otherwise);
}
Expr is_positive(Expr x) { return apply(Op::less, x.graph().constant(0), x); }

model::DoseRule rule_of(Expr state, const model::Model& model) {
  for (const model::DoseRule& rule : model.dose_rules)
    if (model.states[rule.state].symbol == state) return rule;
  return {};
}

void check_supported(const Problem& problem, const model::Model& model, const Choices& choices,
                     Records records) {
  if (records != Records::none &&
      std::ranges::contains(model.summaries, model::SummaryKind::lyapunov, &model::Summary::kind))
    throw UserError("lyapunov() does not support records with resets, steady states or changing covariates");
  if (has_delays(model) && (records == Records::with_steady_states || !choices.covariates.empty()))
    throw UserError("a delay equation does not support steady-state doses (SS) or covariates that change");
  if (records != Records::with_steady_states) return;
  const std::string_view obstacle = !model.events.empty() ? "events" : !problem.noises.empty() ? "noise" : "";
  if (!obstacle.empty())
    throw UserError(fmt::format("steady-state doses (SS) do not support a model with {}", obstacle));
}

// As in NONMEM, the fraction shortens an infusion with a given rate, and slows one with a given duration.
Regimen::Effect effect_of_dose(const Problem& problem, const model::Model& model) {
  const std::vector<Expr>& cells = problem.regimen.cells;
  const Expr state = cells[0], amount = cells[1], own_duration = cells[2], own_rate = cells[3];
  const Expr zero = problem.graph->constant(0), is_by_rule = apply(Op::less, own_rate, zero);
  Regimen::Effect effect{zero, zero, problem.forcing.dosed};
  for (size_t i = 0; i < effect.targets.size(); ++i) {
    const model::DoseRule rule = rule_of(effect.targets[i], model);
    const Expr dose = rule.fraction ? rule.fraction * amount : amount;
    Expr length = rule.duration ? choose(is_by_rule, rule.duration, own_duration) : own_duration;
    Expr rate = choose(is_positive(length), dose / length, zero);
    const auto infuse_at = [&](Expr condition, Expr given) {
      length = choose(condition, dose / given, length);
      rate = choose(condition, given, rate);
    };
    if (problem.regimen.records != Records::none) infuse_at(is_positive(own_rate), own_rate);
    if (rule.rate) infuse_at(is_by_rule, rule.rate);

    const Expr is_target = apply(Op::equal, state, zero + static_cast<double>(i));
    if (rule.lag) effect.lag = choose(is_target, rule.lag, effect.lag);
    effect.length = choose(is_target, length, effect.length);
    effect.boluses.push_back(choose(is_target, choose(is_positive(length), zero, dose), zero));
    effect.rates.push_back(choose(is_target, rate, zero));
  }
  return effect;
}

std::vector<Expr*> formulas_of(Regimen::Effect& effect) {
  std::vector<Expr*> formulas{&effect.lag, &effect.length};
  for (auto* list : {&effect.boluses, &effect.rates})
    for (Expr& formula : *list) formulas.push_back(&formula);
  return formulas;
}

// What is settled when a run is loaded keeps the covariates' first values.
std::vector<Expr*> expressions_that_follow_covariates(Problem& problem) {
  std::vector<Expr*> fixed{&problem.schedule.start, &problem.schedule.warmup, &problem.schedule.duration};
  for (Expr& requirement : problem.requirements) fixed.push_back(&requirement);
  for (Variable& variable : problem.variables) fixed.push_back(&variable.initial);
  for (Event& event : problem.events) fixed.push_back(&event.level_before_start);
  std::ranges::sort(fixed);
  std::vector<Expr*> following = problem.all_expressions();
  std::erase_if(following, [&](Expr* e) { return std::ranges::binary_search(fixed, e); });
  return following;
}

}  // namespace

void add_regimen(Problem& problem, const model::Model& model, const Choices& choices,
                 const ExprMap<Expr>& definitions) {
  const auto has_rule = [&](Expr state) { return rule_of(state, model).span.source != nullptr; };
  const Records records =
      std::max(choices.records, choices.covariates.empty() ? Records::none : Records::without_steady_states);
  if (records == Records::none && std::ranges::none_of(problem.forcing.dosed, has_rule)) return;
  check_supported(problem, model, choices, records);
  Regimen& regimen = problem.regimen = {.is_used = true, .records = records};
  for (const char* name : {"state", "amount", "duration", "rate"})
    regimen.cells.push_back(problem.graph->symbol(fmt::format("row's {}", name)));

  ExprMap<Expr> at_present, in_row;
  for (const std::string& name : choices.covariates) {
    const auto value = std::ranges::find(problem.settable, name, &ModelValue::name);
    if (value == problem.settable.end() || value->is_state)
      throw UserError(fmt::format("--covariates: `{}` is no parameter that can be set", name));
    const Expr given =
        regimen.first_values.emplace_back(problem.run_inputs[value - problem.settable.begin()]);
    at_present[given] = regimen.covariates.emplace_back(problem.graph->symbol("present " + name));
    in_row[given] = regimen.cells.emplace_back(problem.graph->symbol("row's " + name));
  }
  rewrite_in_place(expressions_that_follow_covariates(problem),
                   [&](auto roots) { return substitute(roots, at_present); });
  rewrite_in_place(formulas_of(regimen.effects.emplace_back(effect_of_dose(problem, model))),
                   [&](auto roots) { return substitute(expand_definitions(roots, definitions), in_row); });
}

void seed_infusions(Problem& problem, Direction& direction) {
  if (!problem.regimen.is_used) return;
  std::vector<Expr>& infusions = problem.forcing.infusions;
  for (size_t i = 0; i < problem.forcing.dosed.size(); ++i) {
    infusions.push_back(problem.graph->symbol("change of infusion"));
    direction.seeds[infusions[i]] = infusions.back();
  }
}

void add_dose_derivatives(Problem& problem, Direction& direction) {
  Regimen& regimen = problem.regimen;
  if (!regimen.is_used) return;
  Regimen::Effect effect = regimen.effects.front();
  rewrite_in_place(formulas_of(effect), [&](auto roots) { return differentiate(roots, direction.seeds); });
  for (Expr& target : effect.targets) target = direction.seeds.at(target);
  const bool shifts = !effect.lag.is(0) || !effect.length.is(0);
  // The last variables are this direction's tangents, one for each of the problem's own.
  const bool has_constraints = problem.differential < problem.variables.size() - direction.first_variable;
  if (shifts && (has_constraints || !problem.noises.empty()))
    throw UserError("--sensitivity does not support constraints or noise beside doses whose time can shift");
  const Expr least = regimen.shifts.emplace_back(problem.graph->symbol("least shift of a dose"));
  const Expr greatest = regimen.shifts.emplace_back(problem.graph->symbol("greatest shift of a dose"));
  if (shifts) direction.dose_shifts = {least, greatest};
  regimen.effects.push_back(std::move(effect));
}

}  // namespace odec::derive
