// Index reduction by Pantelides's method (SIAM J. Sci. Stat. Comput. 9, 1988), on the semi-explicit form.
#include "compiler/derive/constraints.h"

#include <algorithm>
#include <cmath>

#include "compiler/derive/rate_equations.h"
#include "compiler/support/diagnostics.h"
#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/structure.h"

namespace odec::derive {
namespace {

using model::Constraint;
using symbolic::Matching;
using symbolic::Pattern;

constexpr int most_differentiations = 3;

std::vector<Expr> residuals_of(const std::vector<Constraint>& constraints) {
  std::vector<Expr> residuals(constraints.size());
  std::ranges::transform(constraints, residuals.begin(), &Constraint::residual);
  return residuals;
}

Pattern pattern_of(std::span<const symbolic::MatrixEntry> entries, size_t rows) {
  Pattern pattern(rows);
  for (const symbolic::MatrixEntry& entry : entries) pattern[entry.row].push_back(entry.column);
  return pattern;
}

// Whatever the index, each equation must be able to claim a variable of its own.
void check_balance(const Problem& problem, const std::vector<Constraint>& constraints) {
  std::vector<Expr> equations;
  for (const Variable& variable : problem.variables)
    if (variable.equation) equations.push_back(variable.equation);
  const size_t rates = equations.size();
  for (const Constraint& constraint : constraints) equations.push_back(constraint.residual);
  Pattern pattern = pattern_of(jacobian(equations, problem.symbols()), equations.size());
  for (size_t i = 0, row = 0; i < problem.variables.size(); ++i) {
    if (!problem.variables[i].equation) continue;
    pattern[row].insert(pattern[row].begin(), i);
    ++row;
  }

  Matching matching(problem.variables.size());
  for (size_t row = 0; row < equations.size(); ++row) {
    if (matching.add(row, pattern)) continue;
    std::vector<std::string> names;
    for (const size_t i : matching.contested()) names.push_back(problem.variables[i].name);
    fail(constraints[row - rates].span, "this equation is one too many",
         names.empty() ? "it has no state or unknown in it"
                       : "other equations already determine " + quoted_list(names));
  }
  for (size_t i = 0; i < problem.variables.size(); ++i)
    if (matching.row_of(i) == Matching::none)
      fail(problem.variables[i].span, "no equation is left to determine `" + problem.variables[i].name + "`",
           "each unknown needs a constraint of its own");
}

class IndexReducer {
 public:
  IndexReducer(Problem& problem, std::vector<Constraint> constraints)
      : problem_(problem), constraints_(std::move(constraints)), differentiations_(constraints_.size()) {}

  void reduce() {
    while (!assign_or_differentiate()) {
    }
  }

 private:
  bool assign_or_differentiate() {
    std::vector<size_t> unknowns;
    std::vector<Expr> symbols;
    for (size_t i = 0; i < problem_.variables.size(); ++i) {
      if (problem_.variables[i].equation) continue;
      unknowns.push_back(i);
      symbols.push_back(problem_.variables[i].symbol);
    }
    std::vector<symbolic::MatrixEntry> entries = jacobian(residuals_of(constraints_), symbols);
    // The assignment becomes the pivots, so entries that vanish at the start are tried last.
    if (entries.size() > constraints_.size())
      std::ranges::stable_partition(
          entries, [&](const auto& entry) { return value_by_default(problem_, entry.value) != 0; });
    const Pattern pattern = pattern_of(entries, constraints_.size());

    Matching matching(unknowns.size());
    for (size_t row = 0; row < constraints_.size(); ++row) {
      if (matching.add(row, pattern)) continue;
      std::vector<size_t> rows{row};
      for (const size_t column : matching.contested()) {
        rows.push_back(matching.row_of(column));
        make_differential(unknowns[column]);
      }
      for (const size_t singular : rows) differentiate_constraint(singular);
      return false;
    }

    std::ranges::stable_partition(problem_.variables,
                                  [](const Variable& variable) { return bool(variable.equation); });
    problem_.differential = problem_.variables.size() - unknowns.size();
    for (size_t i = 0; i < unknowns.size(); ++i)
      problem_.variables[problem_.differential + i].equation = constraints_[matching.row_of(i)].residual;
    return true;
  }

  void make_differential(size_t index) {
    const Variable owner = problem_.variables[index];
    const Expr rate = add_variable(problem_, owner.name + "'", owner.span, problem_.graph->constant(0));
    problem_.variables[index].equation = rate;
  }

  void differentiate_constraint(size_t row) {
    Constraint& constraint = constraints_[row];
    if (++differentiations_[row] > most_differentiations)
      fail(constraint.span,
           "this constraint does not determine any unknown, even differentiated three times");
    ExprMap<Expr> rates{{problem_.time, problem_.graph->constant(1)}};
    for (const Variable& variable : problem_.variables)
      if (variable.equation) rates[variable.symbol] = variable.equation;
    problem_.invariants.push_back(constraint.residual);
    constraint.residual = differentiate(constraint.residual, rates);
  }

  Problem& problem_;
  std::vector<Constraint> constraints_;
  std::vector<int> differentiations_;
};

}  // namespace

void reduce_constraints(Problem& problem, std::vector<Constraint> constraints) {
  problem.differential = problem.variables.size();
  if (constraints.empty() &&
      std::ranges::all_of(problem.variables, [](const Variable& v) { return bool(v.equation); }))
    return;
  constraints = solve_for_rates(problem, std::move(constraints));
  check_balance(problem, constraints);
  IndexReducer(problem, std::move(constraints)).reduce();
}

}  // namespace odec::derive
