// Equations that are linear in the rates with fixed coefficients are solved here, by Gauss-Jordan
// elimination; that also brings out the constraints that a singular mass matrix hides. Any others keep their
// rates as algebraic variables, to be solved at run time.
#include "compiler/derive/rate_equations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/probe.h"
#include "compiler/symbolic/traverse.h"

namespace odec::derive {
namespace {

using model::Constraint;
using symbolic::Op;

// The sum of coefficient*rate is `value`.
struct Row {
  std::map<size_t, Expr> coefficients;  // by variable
  Expr value;
  std::optional<size_t> pivot;
};

void subtract_multiple(Row& row, const Row& pivot_row) {
  const Expr factor = row.coefficients.at(*pivot_row.pivot);
  for (const auto& [variable, coefficient] : pivot_row.coefficients) {
    const Expr own =
        row.coefficients.contains(variable) ? row.coefficients.at(variable) : factor.graph().constant(0);
    if (variable == pivot_row.pivot || is_same_function(own, factor * coefficient))
      row.coefficients.erase(variable);
    else
      row.coefficients[variable] = own - factor * coefficient;
  }
  row.value = row.value - factor * pivot_row.value;
}

void eliminate(std::vector<Row>& rows, const Problem& problem) {
  for (Row& row : rows) {
    if (row.coefficients.empty()) continue;
    // A literal is the better pivot, since no run can set it to 0.
    const auto merit = [&](const auto& entry) {
      return std::abs(value_by_default(problem, entry.second)) * (entry.second.constant() ? 1e3 : 1);
    };
    const auto [pivot, divisor] = *std::ranges::max_element(row.coefficients, {}, merit);
    row.pivot = pivot;
    for (auto& [variable, coefficient] : row.coefficients) coefficient = coefficient / divisor;
    row.value = row.value / divisor;
    for (Row& other : rows)
      if (&other != &row && other.coefficients.contains(pivot)) subtract_multiple(other, row);
  }
}

// Rates that appear only in one combination make that combination the differential variable.
Constraint introduce_combination(Problem& problem, const Row& row, const Span& span) {
  Expr combination = problem.graph->constant(0), initial = combination;
  for (const auto& [variable, coefficient] : row.coefficients) {
    const Expr weight = variable == row.pivot ? problem.graph->constant(1) : coefficient;
    combination = combination + weight * problem.variables[variable].symbol;
    initial = initial + weight * problem.variables[variable].initial;
  }
  const Expr symbol = add_variable(problem, problem.variables[*row.pivot].name + " combined", span, initial);
  problem.variables.back().equation = row.value;
  for (Event& event : problem.events) {
    ExprMap<Expr> assigned;
    for (const auto& [target, value] : event.assignments) assigned[target] = value;
    if (const Expr after = substitute(combination, assigned); after != combination)
      event.assignments.push_back({symbol, after});
  }
  return {span, symbol - combination};
}

struct LinearSystem {
  std::vector<Row> rows;
  bool is_fixed = true;  // every row has fixed coefficients, or a single rate that no other row has
};

std::optional<LinearSystem> as_linear_system(const Problem& problem, std::span<const Expr> residuals,
                                             std::span<const Expr> rates,
                                             const ExprMap<Expr>& without_rates) {
  const std::vector<symbolic::MatrixEntry> entries = jacobian(residuals, rates);
  LinearSystem system;
  for (const Expr rest : substitute(residuals, without_rates)) system.rows.push_back({.value = -rest});
  std::vector<int> appearances(rates.size());
  std::vector<Expr> coefficients;
  for (const auto& [row, variable, coefficient] : entries) {
    system.rows[row].coefficients[variable] = coefficients.emplace_back(coefficient);
    ++appearances[variable];
  }
  ExprSet changing{problem.time};
  for (const Variable& variable : problem.variables) changing.insert(variable.symbol);
  const ExprSet varying = dependents(coefficients, changing),
                nonlinear = dependents(coefficients, {rates.begin(), rates.end()});
  for (const auto& [row, variable, coefficient] : entries) {
    if (nonlinear.contains(coefficient)) return std::nullopt;
    const bool is_alone = system.rows[row].coefficients.size() == 1 && appearances[variable] == 1;
    system.is_fixed = system.is_fixed && (is_alone || !varying.contains(coefficient));
  }
  return system;
}

// Replaces each equation whose rates follow from the others' by the constraint that this amounts to. The
// elimination is tried on numbers first, since on a regular matrix it would build large formulas for nothing.
void expose_constraints(const std::vector<Row>& rows, const Problem& problem, std::vector<Expr>& residuals) {
  const auto without_rates = [](const std::vector<Row>& some) {
    return std::ranges::count_if(some, [](const Row& row) { return row.coefficients.empty(); });
  };
  std::vector<Row> reduced = rows;
  for (Row& row : reduced) {
    row.value = problem.graph->constant(0);
    for (auto& [_, coefficient] : row.coefficients)
      coefficient = problem.graph->constant(probe(coefficient, 0));
  }
  eliminate(reduced, problem);
  if (without_rates(reduced) == without_rates(rows)) return;

  reduced = rows;
  eliminate(reduced, problem);
  for (size_t i = 0; i < rows.size(); ++i)
    if (reduced[i].coefficients.empty()) residuals[i] = -reduced[i].value;
}

}  // namespace

Expr add_variable(Problem& problem, const std::string& name, const Span& span, Expr initial) {
  return problem.variables.emplace_back(Variable{name, span, problem.graph->symbol(name), initial}).symbol;
}

std::vector<Constraint> solve_for_rates(Problem& problem, std::vector<Constraint> constraints) {
  std::vector<Expr> rates;
  for (const Expr symbol : problem.symbols()) rates.push_back(apply(Op::rate, symbol));
  const ExprSet rate_set(rates.begin(), rates.end());
  // An explicit equation that uses such a rate is one of them.
  std::vector<Expr> explicit_rates = problem.equations();
  std::erase(explicit_rates, Expr{});
  const ExprSet entangled = dependents(explicit_rates, rate_set);
  for (Variable& variable : problem.variables)
    if (variable.equation && entangled.contains(variable.equation))
      constraints.push_back(
          {variable.span, apply(Op::rate, variable.symbol) - std::exchange(variable.equation, {})});

  std::vector<Expr> residuals(constraints.size());
  std::ranges::transform(constraints, residuals.begin(), &Constraint::residual);

  ExprMap<Expr> replacements;
  for (const Expr rate : rates) replacements[rate] = problem.graph->constant(0);

  std::optional<LinearSystem> system = as_linear_system(problem, residuals, rates, replacements);
  if (system && system->is_fixed) {
    eliminate(system->rows, problem);
    std::vector<Constraint> left;
    for (size_t i = 0; i < system->rows.size(); ++i) {
      const Row& row = system->rows[i];
      if (row.coefficients.size() == 1)
        problem.variables[*row.pivot].equation = row.value;
      else
        left.push_back(row.pivot ? introduce_combination(problem, row, constraints[i].span)
                                 : Constraint{constraints[i].span, -row.value});
    }
    return left;
  }

  if (system) expose_constraints(system->rows, problem, residuals);
  const ExprSet with_rates = dependents(residuals, rate_set);
  for (size_t i = 0; i < rates.size(); ++i) {
    if (!with_rates.contains(rates[i])) continue;
    const Variable owner = problem.variables[i];
    const Expr rate = add_variable(problem, owner.name + "'", owner.span, problem.graph->constant(0));
    problem.variables[i].equation = replacements[rates[i]] = rate;
  }
  residuals = substitute(residuals, replacements);
  for (size_t i = 0; i < constraints.size(); ++i) constraints[i].residual = residuals[i];
  return constraints;
}

}  // namespace odec::derive
