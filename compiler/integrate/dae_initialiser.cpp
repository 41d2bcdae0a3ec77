#include "compiler/integrate/dae_initialiser.h"

#include <algorithm>
#include <map>

namespace odec::integrate {
namespace {

using symbolic::MatrixEntry;

std::vector<Expr> values_of(const std::vector<MatrixEntry>& matrix) {
  std::vector<Expr> values(matrix.size());
  std::ranges::transform(matrix, values.begin(), &MatrixEntry::value);
  return values;
}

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

}  // namespace

DaeInitialiser::System::System(Run& run, const std::vector<Expr>& residuals,
                               const std::vector<MatrixEntry>& matrix, const std::vector<Expr>& multipliers,
                               const std::vector<Expr>& change)
    : plan(residuals.size(), 0, matrix),
      matrix(run.formula(values_of(matrix), 2)),
      residuals(run.formula(residuals, 3)),
      change(run.environment, change, {{run.problem.symbols(), multipliers}, 3}) {}

Lu DaeInitialiser::System::factor(Run& run, const Vec& y) const {
  return {plan, matrix(run.t, y), run.number(0), {}, boolean(run.builder, true)};
}

// With no shift, the factors are those of minus the matrix.
Vec DaeInitialiser::System::correction(Run& run, const Lu& lu, const Vec& y) const {
  return change(run.t, {y, lu.solve(residuals(run.t, y))});
}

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

// Of a correction's weighted mean square. Such a correction is not made: it would be rounding noise, and
// could take the solution back across a switch that it has just passed.
Bool DaeInitialiser::is_negligible(Real size) const {
  const Real noise = 8 * epsilon(run_.config.real) * estimate_reciprocal(tolerance_.rtol());
  return size <= max(1e-6, noise * noise);
}

// Away from a guess at which the constraints have no slope or no value, as z^3 and log(z) at 0.
void DaeInitialiser::nudge_guesses() {
  const Vec y = run_.y.get();
  run_.y.set(y.map([&](Int i) {
    const Real share = fma(to_real(y.type(), (i * 5) & 7), 0.01, 0.1);  // differs between neighbours
    return select(i < run_.problem.differential, y[i], fma(share, select(y[i] == 0, 1, y[i]), y[i]));
  }));
}

// Newton's method, damped until the next correction is smaller than this one (Deuflhard's monotonicity test).
Bool DaeInitialiser::solve(const System& system) {
  constexpr int most_iterations = 200;
  constexpr double least_damping = 1e-9;
  Builder& builder = run_.builder;
  Var<Int> left(run_.integer(most_iterations));
  Var<Bool> has_converged(boolean(builder, false));
  while_(
      builder, [&] { return !has_converged && left > 0; },
      [&] {
        const Vec y = run_.y.get();
        const Lu lu = system.factor(run_, y);
        const Vec step = system.correction(run_, lu, y);
        const auto moved = [&](Real share) {
          return y.map([&](Int i) { return fma(share, step[i], y[i]); });
        };
        const Vec weights = tolerance_.weights(y, moved(run_.number(1)));
        const Real size = mean_square(step, weights);
        // A solution of 0 is met only to within the rounding of the other variables.
        has_converged =
            is_negligible(size) || (largest_magnitude(step) <= 4 * epsilon(y.type()) * largest_magnitude(y) &&
                                    left < most_iterations - 20);

        // The plain norm as well: by the weights, a variable that leaves 0 looks like no progress.
        const auto is_worse = [&](const Vec& next) {
          return !(mean_square(next, weights) < size ||
                   (is_finite(next) && largest_magnitude(next) < largest_magnitude(step)));
        };
        Var<Real> damping(run_.number(1));
        while_(
            builder,
            [&] {
              return !has_converged && damping > least_damping &&
                     is_worse(system.correction(run_, lu, moved(damping)));
            },
            [&] { damping = 0.5 * damping; });
        const Bool is_defined = is_finite(step);
        if_(is_defined && !is_negligible(size), [&] { run_.y.set(moved(damping)); });
        if_(!is_defined, [&] { nudge_guesses(); });
        left = left - select(is_defined, run_.integer(1), most_iterations / 4);
      });
  return has_converged && is_finite(run_.y.get());
}

Bool DaeInitialiser::initialise() {
  Bool has_worked = boolean(run_.builder, true);
  for (const auto* system : {&projection_, &algebraic_})
    if (*system) has_worked = has_worked && solve(**system);
  return has_worked;
}

void DaeInitialiser::project() {
  if (!projection_) return;
  const Vec y = run_.y.get(), step = projection_->correction(run_, projection_->factor(run_, y), y);
  if_(!is_negligible(mean_square(step, tolerance_.weights(y, y))),
      [&] { run_.y.set(y.map([&](Int i) { return y[i] + step[i]; })); });
}

}  // namespace odec::integrate
