#include "compiler/derive/likelihood.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "compiler/support/errors.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using model::Distribution;
using symbolic::Op;

Expr log(Expr x) { return apply(Op::log, x); }
Expr log_gamma(Expr x) { return apply(Op::lgamma, x); }

Expr unless_missing(Expr cell, Expr value, Expr otherwise) {
  return apply(Op::blend, apply(Op::equal, cell, cell), value, otherwise);
}

// count*log(x), which is 0 for a count of 0 even where x is 0.
Expr log_of_power(Expr x, Expr count) {
  const Expr zero = x.graph().constant(0);
  return apply(Op::blend, apply(Op::equal, count, zero), zero, count * log(x));
}

Expr log_normal_density(Expr deviation, Expr sd) {
  const Expr z = deviation / sd;
  return -0.5 * (z * z) - log(sd) - 0.5 * std::log(2 * std::numbers::pi);
}

Expr log_density(Distribution distribution, Expr y, std::span<const Expr> arguments) {
  const Expr centre = arguments.front(), spread = arguments.back();
  switch (distribution) {
    case Distribution::normal: return log_normal_density(y - centre, spread);
    case Distribution::lognormal: return log_normal_density(log(y) - log(centre), spread) - log(y);
    case Distribution::laplace: return -apply(Op::abs, y - centre) / spread - log(2 * spread);
    case Distribution::poisson: return log_of_power(centre, y) - centre - log_gamma(y + 1);
    case Distribution::negative_binomial: break;
  }
  return log_gamma(y + spread) - log_gamma(spread) - log_gamma(y + 1) -
         spread * apply(Op::log1p, centre / spread) + log_of_power(centre / (spread + centre), y);
}

// A row's value holds for that row alone, so nothing but the `observe` statements can follow it.
Expr per_row_parameter(const std::string& name, Problem& problem, const model::Model& model) {
  const auto parameter = std::ranges::find(model.parameters, name, &model::Parameter::name);
  if (parameter == model.parameters.end())
    throw UserError(fmt::format("--per-row: the model has no parameter `{}`", name));
  std::vector<Expr> others = values_of(model.parameters);
  for (const Expr* expression : problem.all_expressions()) others.push_back(*expression);
  for (const model::Constraint& constraint : model.constraints) others.push_back(constraint.residual);
  for (const model::Input& input : model.inputs) others.push_back(input.fallback);
  for (const model::DoseRule& rule : model.dose_rules)
    others.insert(others.end(), {rule.lag, rule.fraction, rule.rate, rule.duration});
  std::erase(others, Expr());
  if (!dependents(others, {parameter->symbol}).empty())
    throw UserError(fmt::format(
        "the observations have a column `{}`, but more than `observe` statements use that parameter; give "
        "it in a table of runs or in dosing records, or ignore the column",
        name));
  return parameter->symbol;
}

}  // namespace

void add_likelihood(Problem& problem, const model::Model& model, const Choices& choices) {
  Observations observations{model.observing};
  if (model.observing == model::Observing::none) return;
  const Expr zero = problem.graph->constant(0);
  Expr term = zero;
  for (const auto& [name, span, distribution, arguments] : model.observations) {
    const Expr datum = observations.cells.emplace_back(problem.graph->symbol("observed " + name));
    term = term + unless_missing(datum, log_density(distribution, datum, arguments), zero);
    observations.arguments.append_range(arguments);
    const bool is_additive = distribution == Distribution::normal || distribution == Distribution::laplace;
    observations.logarithms.append_range(std::span(arguments).subspan(is_additive ? 1 : 0));
  }
  ExprMap<Expr> by_row;
  for (const std::string& name : choices.per_row) {
    const Expr parameter = per_row_parameter(name, problem, model);
    const Expr cell = observations.cells.emplace_back(problem.graph->symbol("row's " + name));
    by_row[parameter] = unless_missing(cell, cell, parameter);
  }
  problem.observations = std::move(observations);
  for (Summary& summary : problem.summaries)
    if (summary.kind == model::SummaryKind::loglik) summary.term = substitute(term, by_row);
}

}  // namespace odec::derive
