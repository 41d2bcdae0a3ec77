#include "compiler/integrate/steppers/modified_newton.h"

#include <cmath>

#include "compiler/integrate/steppers/newton_monitor.h"

namespace odec::integrate {
namespace {

// The factors are renewed at once for a predicted rate above the first. Above the second they are renewed
// when the iterations that they have cost would have paid for that.
constexpr double worst_rate = 0.4, harmless_rate = 0.02;
// A rate that was measured spares later steps their second iteration. It counts for less with each of them,
// so that it is measured again within about ten.
constexpr double unknown_rate = 0.5, least_rate = 1e-3, ageing = 1.5;
constexpr NewtonMonitor::Limits corrector_limits{
    .most_iterations = 6, .lenient_iterations = 2, .slowest_rate = 0.8};
// Of a fixed step, which cannot be shortened.
constexpr int most_renewals = 100;
// Of the allowed error, what a linear solve may leave.
constexpr double linear_share = 0.5;

}  // namespace

ModifiedNewton::ModifiedNewton(const StepperContext& context)
    : run_(context.run),
      rhs_(context.rhs),
      matrix_(rhs_.step_matrix()),
      tolerance_(context.tolerance),
      diagonal_(run_.formula(matrix_.diagonal(), 1)),
      solver_(rhs_.make_linear_solver()),
      has_factors_(boolean(run_.builder, false)),
      factored_shift_(run_.number(0)),
      per_factored_diagonal_(run_.new_vector()),
      extra_iterations_(run_.number(0)),
      last_shift_(run_.number(0)),
      rate_(run_.number(0)) {}

// `diagonal` is that of shift·M − J.
ModifiedNewton::Mismatch ModifiedNewton::mismatch(Real shift, const Vec& diagonal) const {
  const Vec per_factored = per_factored_diagonal_.get();
  const Real slow = shift / factored_shift_;
  const auto extreme = [&](Op side, Real initial) {
    return reduce(side, diagonal.size(), initial,
                  [&](Real so_far, Int i) { return math(side, so_far, diagonal[i] * per_factored[i]); });
  };
  // A fast oscillation has a quotient of 1, and does not show on the diagonal. If it is left out, s must err
  // on the large side, where the iteration plainly diverges.
  const Real low = extreme(Op::min, min(slow, 1)), high = extreme(Op::max, slow);
  return {2 / (low + high), select(low > 0, (high - low) / (high + low), 1)};
}

void ModifiedNewton::factor(const Equations& equations, const Vec& at, const Vec& diagonal) {
  const Bool is_regular =
      solver_->setup(rhs_.linearise(equations.t, at).jacobian, {equations.shift}, equations.is_fixed);
  has_factors_ = is_regular || equations.is_fixed;
  factored_shift_ = equations.shift;
  per_factored_diagonal_.set(diagonal.map([&](Int i) { return reciprocal(diagonal[i]); }));
  extra_iterations_ = 0;
  rate_ = unknown_rate;
}

// Divided by the shift, a residual bounds the error of every mode that decays.
Vec ModifiedNewton::solve_linear(const Equations& equations, const Vec& diagonal, const Vec& y,
                                 const Vec& residual) const {
  if (!matrix_.is_iterative()) return solver_->solve(residual);
  const auto pivot = [&](Int i) { return select(diagonal[i] == 0, equations.shift, diagonal[i]); };
  // A step of Jacobi's iteration gives a scale to a variable that is about to leave 0.
  const Vec weights =
      tolerance_.weights(equations.start, y.map([&](Int i) { return y[i] + residual[i] / pivot(i); }));
  solver_->aim({.t = equations.t,
                .y = y,
                .shift = equations.shift,
                .weights = y.map([&](Int i) {
                  return weights[i] / select(rhs_.is_differential(i), equations.shift, abs(pivot(i)));
                }),
                .tolerance = linear_share * equations.allowed,
                .reduction = std::sqrt(epsilon(y.type()))});
  return solver_->solve(residual);
}

Bool ModifiedNewton::iterate(const Equations& equations, const Vec& diagonal, const Mismatch& mismatch,
                             const VecVar& correction) {
  const auto& [t, start, predicted, slope, shift, allowed, is_fixed] = equations;
  const auto corrected = [&] {
    return predicted.map([&](Int i) { return predicted[i] + correction.elements()[i]; });
  };
  NewtonMonitor monitor(corrector_limits, tolerance_);
  const VecVar y(corrected());
  while_(
      run_.builder, [&] { return monitor.goes_on(); },
      [&] {
        const Vec f = rhs_(t, y.get()), d = correction.get();
        const Vec solved = solve_linear(equations, diagonal, y.get(), f.map([&](Int i) {
          return select(rhs_.is_differential(i), f[i] - fma(shift, d[i], slope[i]), f[i]);
        }));
        each(run_.builder, d.size(), [&](Int i) {
          const Real next = fma(mismatch.scale, solved[i], d[i]);
          correction.elements().set(i, next);
          y.elements().set(i, predicted[i] + next);
        });
        const Real size = mismatch.scale * sqrt(mean_square(solved, tolerance_.weights(start, y.get())));
        const Bool is_first = monitor.iterations() == 0;
        rate_ = select(is_first, rate_, max(monitor.rate_of(size), least_rate));
        monitor.note(size, NewtonMonitor::leaves_at_most(allowed, size, max(rate_, mismatch.rate)) ||
                               (!is_first && size <= least_rate * allowed));
      });
  extra_iterations_ = extra_iterations_ + to_real(start.type(), monitor.iterations() - 1);
  return monitor.has_converged();
}

Bool ModifiedNewton::solve(const Equations& equations, const VecVar& correction) {
  const auto& [t, start, predicted, slope, shift, allowed, is_fixed] = equations;
  const Vec of_jacobian = diagonal_(t, predicted);
  const Vec diagonal =
      start.map([&](Int i) { return select(rhs_.is_differential(i), shift, 0) - of_jacobian[i]; });
  const Mismatch stale = mismatch(shift, diagonal);
  // The first change is mostly the states' own, so it says little about a constraint.
  const Bool knows_rate = shift == last_shift_ && boolean(run_.builder, !run_.problem.has_constraints());
  rate_ = select(knows_rate, min(ageing * rate_, unknown_rate), unknown_rate);
  last_shift_ = shift;

  Var<Bool> renews(!has_factors_ || !(stale.rate < worst_rate) ||
                   (max(stale.rate, select(knows_rate, rate_, 0)) > harmless_rate &&
                    extra_iterations_ > matrix_.solves_per_setup()));
  Var<Bool> is_solved(boolean(run_.builder, false));
  Var<Int> tries_left(select(is_fixed, run_.integer(most_renewals), 2));
  // A prediction over a long fixed step is no safe guess.
  correction.set(start.map([&](Int i) { return select(is_fixed, start[i] - predicted[i], 0); }));
  while_(
      run_.builder, [&] { return !is_solved && tries_left > 0; },
      [&] {
        const Bool is_fresh = renews;
        if_(is_fresh, [&] {
          correction.set(start.map([&](Int i) { return select(is_fixed, correction.elements()[i], 0); }));
          factor(equations, start.map([&](Int i) { return predicted[i] + correction.elements()[i]; }),
                 diagonal);
        });
        // Only the preconditioner of an iterative solver is ever out of date.
        const Bool is_exact = is_fresh || boolean(run_.builder, matrix_.is_iterative());
        const Mismatch current{select(is_exact, 1, stale.scale), select(is_exact, 0, stale.rate)};
        if_(has_factors_, [&] { is_solved = iterate(equations, diagonal, current, correction); });
        tries_left = select(is_fresh && !is_fixed, 0, tries_left - 1);
        renews = true;
      });
  has_factors_ = has_factors_ && is_solved;
  return is_solved;
}

}  // namespace odec::integrate
