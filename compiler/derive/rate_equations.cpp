// Equations that are linear in the rates with fixed coefficients are solved here, by Gauss-Jordan
// elimination; that also brings out the constraints that a singular mass matrix hides. Any others keep their
// rates as algebraic variables, to be solved at run time.
#include "compiler/derive/rate_equations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/identity.h"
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

// Gauss-Jordan elimination on formulas.
class Eliminator {
 public:
  Eliminator(std::vector<Row>& rows, const Problem& problem) : rows_(rows), problem_(problem) {}

  // Returns false if it met an entry that seems to vanish, but cannot be proved to.
  bool eliminate() {
    for (Row& row : rows_) {
      if (row.coefficients.empty()) continue;
      // A literal is the likelier to suit all runs.
      const auto merit = [&](const auto& entry) {
        return std::abs(value_by_default(problem_, entry.second)) * (entry.second.constant() ? 1e3 : 1);
      };
      const size_t pivot = std::ranges::max_element(row.coefficients, {}, merit)->first;
      strengthen_pivot(row, pivot);
      row.pivot = pivot;
      const Expr divisor = row.coefficients.at(pivot);
      for (auto& [variable, coefficient] : row.coefficients) coefficient = coefficient / divisor;
      row.value = row.value / divisor;
      for (Row& other : rows_) {
        if (&other == &row || !other.coefficients.contains(pivot)) continue;
        subtract_multiple(other, other.coefficients.at(pivot), row);
        other.coefficients.erase(pivot);
      }
    }
    return is_decided_;
  }

 private:
  static Expr norm(const Row& row) {
    Expr largest = row.value.graph().constant(0);
    for (const auto& [_, coefficient] : row.coefficients)
      largest = apply(Op::max, largest, apply(Op::abs, coefficient));
    return largest;
  }

  // The defaults chose the pivot, and a run's own values may make it 0 or tiny. That run adds a later row in
  // which it is not, which does for it what threshold pivoting would.
  void strengthen_pivot(Row& row, size_t pivot) {
    constexpr double threshold = 0.01;
    if (row.coefficients.size() == 1 || norm(row).constant()) return;
    for (const Row& later : rows_) {
      if (&later <= &row || !later.coefficients.contains(pivot)) continue;
      const Expr scale = norm(row) / norm(later);
      const Expr is_weak = apply(Op::less, apply(Op::abs, row.coefficients.at(pivot)),
                                 threshold * scale * apply(Op::abs, later.coefficients.at(pivot)));
      subtract_multiple(row, apply(Op::blend, is_weak, scale, problem_.graph->constant(0)), later);
    }
  }

  void subtract_multiple(Row& row, Expr factor, const Row& other) {
    for (const auto& [variable, coefficient] : other.coefficients) {
      if (variable == other.pivot) continue;
      const auto [own, is_new] = row.coefficients.try_emplace(variable, problem_.graph->constant(0));
      if (!is_new && cancel(own->second, factor * coefficient))
        row.coefficients.erase(own);
      else
        own->second = own->second - factor * coefficient;
    }
    row.value = row.value - factor * other.value;
  }

  // One point can show that they differ, which spares the attempt at a proof.
  bool cancel(Expr a, Expr b) {
    constexpr double accumulated_rounding = 1e-12;
    const double x = value_at_sample_point(a), y = value_at_sample_point(b);
    if (std::abs(x - y) > accumulated_rounding * std::abs(x)) return false;
    const bool is_proved = a.constant() && b.constant() ? std::isfinite(x) : is_provably_equal(a, b);
    is_decided_ = is_decided_ && (is_proved || x == 0 || !std::isfinite(x - y));
    return is_proved;
  }

  std::vector<Row>& rows_;
  const Problem& problem_;
  bool is_decided_ = true;
};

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
      coefficient = problem.graph->constant(value_at_sample_point(coefficient));
  }
  Eliminator(reduced, problem).eliminate();
  if (without_rates(reduced) == without_rates(rows)) return;

  reduced = rows;
  Eliminator(reduced, problem).eliminate();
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
  std::vector<Row> rows = system ? system->rows : std::vector<Row>{};
  if (system && system->is_fixed && Eliminator(rows, problem).eliminate()) {
    std::vector<Constraint> left;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Row& row = rows[i];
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
