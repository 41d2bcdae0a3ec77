#include "compiler/integrate/dae_initialiser.h"

#include <algorithm>
#include <map>

#include "compiler/numerics/linear/sparse_lu.h"
#include "compiler/symbolic/bounds.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using symbolic::MatrixEntry;

std::vector<Expr> new_symbols(symbolic::Graph& graph, size_t count) {
  std::vector<Expr> symbols(count);
  std::ranges::generate(symbols, [&] { return graph.symbol("solved"); });
  return symbols;
}

std::vector<MatrixEntry> times_own_transpose(const std::vector<MatrixEntry>& matrix) {
  std::map<size_t, std::vector<MatrixEntry>> columns;
  for (const MatrixEntry& entry : matrix) columns[entry.column].push_back(entry);
  std::map<std::pair<size_t, size_t>, Expr> sums;
  for (const auto& [_, column] : columns) {
    for (const MatrixEntry& a : column) {
      for (const MatrixEntry& b : column) {
        Expr& sum = sums[{a.row, b.row}];
        sum = sum ? sum + a.value * b.value : a.value * b.value;
      }
    }
  }
  std::vector<MatrixEntry> product;
  product.reserve(sums.size());
  for (const auto& [place, sum] : sums) product.push_back({place.first, place.second, sum});
  return product;
}

// Interval arithmetic makes a residual unbounded over a box that holds one of its poles.
std::optional<Formula> bounds_if_singular(Run& run, const std::vector<Expr>& residuals) {
  const std::vector<Expr> symbols = run.problem.symbols();
  const ExprSet varying = dependents(residuals, {symbols.begin(), symbols.end()});
  const auto can_have_pole = [&](Expr e) {
    if (e.op() == Op::power) return e[1].constant().value_or(-1) < 0;
    return traits(e.op()).has_poles && varying.contains(e.operands().back());
  };
  if (std::ranges::none_of(varying, can_have_pole)) return std::nullopt;

  const std::vector<Expr> lows = new_symbols(*run.problem.graph, symbols.size()),
                          highs = new_symbols(*run.problem.graph, symbols.size());
  ExprMap<symbolic::Bounds> box;
  for (size_t i = 0; i < symbols.size(); ++i) box[symbols[i]] = {lows[i], highs[i]};
  std::vector<Expr> bounds;
  for (const auto& [low, high] : enclose(residuals, box)) bounds.insert(bounds.end(), {low, high});
  return Formula(run.environment, bounds, {.arguments = {lows, highs}, .is_rare = true});
}

}  // namespace

DaeInitialiser::Equations::Equations(Run& run, const std::vector<Expr>& residuals,
                                     const std::vector<MatrixEntry>& matrix,
                                     const std::vector<Expr>& multipliers, const std::vector<Expr>& change)
    : plan(residuals.size(), 0, matrix),
      matrix(run.formula(derive::values_of(matrix), 2)),
      residuals(run.formula(residuals, 3)),
      change(run.environment, change, {{run.problem.symbols(), multipliers}, 3}),
      bounds(bounds_if_singular(run, residuals)) {}

DaeInitialiser::DaeInitialiser(Run& run, const Tolerance& tolerance) : run_(run), tolerance_(tolerance) {
  const derive::Problem& problem = run.problem;
  if (!problem.has_constraints()) return;
  const std::vector<Expr> symbols = problem.symbols(), equations = problem.equations();
  const std::vector<Expr> no_change(symbols.size(), problem.graph->constant(0));

  const std::vector residuals(equations.begin() + problem.differential, equations.end());
  const std::vector<Expr> steps = new_symbols(*problem.graph, residuals.size());
  std::vector<Expr> change = no_change;
  std::ranges::copy(steps, change.begin() + problem.differential);
  algebraic_.emplace(run, residuals, jacobian(residuals, std::span(symbols).subspan(problem.differential)),
                     steps, change);
  if (problem.invariants.empty()) return;

  // The shortest move onto the invariants is along their gradients.
  const std::vector<MatrixEntry> gradients =
      jacobian(problem.invariants, std::span(symbols).first(problem.differential));
  const std::vector<Expr> multipliers = new_symbols(*problem.graph, problem.invariants.size());
  change = no_change;
  for (const auto& [row, column, value] : gradients)
    change[column] = change[column] + value * multipliers[row];
  projection_.emplace(run, problem.invariants, times_own_transpose(gradients), multipliers, change);
}

NonlinearSystem DaeInitialiser::system_of(const Equations& equations) const {
  const auto linearise = [this, &equations](const Vec& at) -> NewtonCorrection {
    // With no shift, the factors are those of minus the matrix.
    const auto lu = std::make_shared<SparseLu>(run_.builder, at.type(), equations.plan);
    lu->setup(equations.matrix(run_.t(), at), {run_.number(0)}, boolean(run_.builder, true));
    return [this, &equations, lu](const Vec& y) {
      return equations.change(run_.t(), {y, lu->solve(equations.residuals(run_.t(), y))});
    };
  };
  // A correction below a thousandth of the tolerance, or of mere rounding, is not made: it could take the
  // solution back across a switch that it has just passed.
  const Real rounding = 8 * epsilon(run_.config.real) * estimate_reciprocal(tolerance_.rtol());
  NonlinearSystem system{linearise,
                         [this](const Vec& from, const Vec& to) { return tolerance_.weights(from, to); },
                         max(1e-6, rounding * rounding), run_.problem.differential};
  if (equations.bounds)
    system.may_pass_pole = [this, &equations](const Vec& from, const Vec& to) {
      const auto corner = [&](Op side) {
        return from.map([&](Int i) { return math(side, from[i], to[i]); });
      };
      return !is_finite((*equations.bounds)(run_.t(), {corner(Op::min), corner(Op::max)}));
    };
  return system;
}

Bool DaeInitialiser::initialise() {
  Bool has_worked = boolean(run_.builder, true);
  for (const auto* equations : {&projection_, &algebraic_})
    if (*equations) has_worked = has_worked && solve_newton(run_.y, system_of(**equations));
  return has_worked;
}

void DaeInitialiser::project() {
  if (!projection_) return;
  const NonlinearSystem system = system_of(*projection_);
  const Vec y = run_.y.get(), step = system.linearise(y)(y);
  if_(!(mean_square(step, system.weights(y, y)) <= system.negligible),
      [&] { run_.y.set(y.map([&](Int i) { return y[i] + step[i]; })); });
}

}  // namespace odec::integrate
