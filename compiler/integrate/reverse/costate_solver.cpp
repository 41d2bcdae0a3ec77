#include "compiler/integrate/reverse/costate_solver.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

// The solution's steps are as long as the tolerance allows, and the costates have the same time scales. If
// they were held to the very same error, every other step would have to be halved.
constexpr double allowed_errors = 4, aimed_errors = 2, most_lengthening = 1.2;
constexpr double most_shrinkage = 0.1, most_growth = 10;
// A costate is held to its own size, down to this share of the largest. The largest is followed down to this
// share of what it has been.
constexpr double followed_share = 1e-2, followed_decay = 1e-4;
// What leaves 0 like a high power of time has the same relative error in any step.
constexpr double shortest_share = 1e-20;

}  // namespace

Method costate_method(const Method& method) {
  if (method.is_implicit()) return find_method("rodas5p");
  return find_method(method.order <= 5 ? "tsit5" : method.order <= 7 ? "vern7" : "dop853");
}

CostateSolver::CostateSolver(Run& run, const std::vector<Expr>& states)
    : run_(run),
      rhs_(run),
      tolerance_(run, rhs_),
      stepper_((run.config.method.is_implicit() ? make_rosenbrock : make_explicit_rk)(
          {run, rhs_, tolerance_, boolean(run.builder, true)})),
      quadrature_(run, states),
      first_slope_(run.new_vector()),
      length_(run.time(0)),
      largest_costate_(run.number(0)),
      largest_effect_(run.number(0)),
      attempts_(run.integer(0)),
      needs_restart_(boolean(run.builder, true)) {}

void CostateSolver::start() {
  quadrature_.start();
  length_ = INFINITY;
  largest_costate_ = 0;
  largest_effect_ = 0;
  attempts_ = 0;
  needs_restart_ = true;
}

// As a polynomial in θ, of which only the coefficients are set.
DenseOutput CostateSolver::solution() const {
  const LocalArray<Real>& all = run_.discrete(Discrete::forward_coefficients).elements();
  const size_t size = run_.problem.variables.size(), others = 1 + 2 * run_.problem.adjoint->operands.size();
  DenseOutput dense;
  for (size_t first = 0; first + others < all.size(); first += size)
    dense.coefficients.emplace_back(run_.builder, all.type(), size,
                                    [all, first](Int i) { return all[i + first]; });
  return dense;
}

Vec CostateSolver::solution_at(Real time) const {
  const LocalArray<Real>& times = run_.discrete(Discrete::forward_times).elements();
  return solution().at(run_.to_working(fma(-time, times[2], times[1])));
}

// A costate times its variable is an effect on the objective, whatever their units. But a variable near 0 may
// still be moved by a parameter. So a costate is negligible only if it is so both by itself and by its
// effect.
Real CostateSolver::set_tolerances(const Vec& costates, Real length) {
  const std::vector<Vec> y = solution().coefficients;
  const Vec scales = costates.map([&](Int i) { return abs(y[0][i]) + abs(y[1][i]); });
  const auto largest_effect = [&](const Vec& of) {
    return largest_magnitude(of.map([&](Int i) { return of[i] * scales[i]; }));
  };
  Var<Real> size(largest_magnitude(costates)), effect(largest_effect(costates));
  largest_costate_ = max(largest_costate_, size);
  largest_effect_ = max(largest_effect_, effect);
  if_(size == 0, [&] {
    size = length * largest_magnitude(first_slope_.get());
    effect = length * largest_effect(first_slope_.get());
  });
  size = max(size, followed_decay * largest_costate_);
  effect = max(effect, followed_decay * largest_effect_);
  const Real share = followed_share * tolerance_.rtol(), bound = select(effect > 0, effect, INFINITY);
  tolerance_.set_atol(
      scales.map([&](Int i) { return share * min(size, bound * estimate_reciprocal(scales[i])); }));
  return select(effect > 0, effect, size);
}

Real CostateSolver::attempt(Real now, Real limit, const VecVar& gradient) {
  const Vec costates = run_.y.get();
  if_(needs_restart_, [&] { first_slope_.set(stepper_->restart(now, costates)); });
  needs_restart_ = false;

  const Real left = limit - now, pieces = ceil(left / (most_lengthening * length_));
  const Bool lands = pieces <= 1;
  const Real end = select(lands, limit, now + left / pieces);
  const TimeStep step{now, end, run_.to_working(end - now), end, lands};
  const Real scale = set_tolerances(costates, step.length);
  const Trial trial = stepper_->attempt(
      now, costates, {step.length, [&](Real) { return step; }, boolean(run_.builder, false), attempts_});
  attempts_ = attempts_ + 1;

  const DenseOutput dense = trial.interpolant();
  const auto forward = [this](Real time) { return solution_at(time); };
  const GradientQuadrature::Estimate estimate = quadrature_.estimate(dense, forward, scale);
  const Bool is_solved = trial.is_solved.value_or(boolean(run_.builder, true)) && is_finite(trial.y);
  const Real error = select(is_solved, max(trial.error_size, estimate.error_size), INFINITY);
  const Bool is_accepted = error <= allowed_errors * allowed_errors ||
                           end - now <= max(shortest_share * limit, derive::time_rounding * now);

  const Real wanted = to_f64(estimate_exp2((estimate_log2(error) - 2 * std::log2(aimed_errors)) *
                                           (-0.5 / (run_.config.method.error_order + 1))));
  const Real next = (end - now) * min(max(wanted, most_shrinkage), select(is_accepted, run_.time(most_growth),
                                                                          1 / (2 * most_lengthening - 1)));
  // A step that was cut short says little about a longer one.
  length_ = select(is_accepted && lands && wanted > 1, max(next, length_), next);
  if_(is_accepted, [&] {
    quadrature_.accumulate(dense, forward, estimate, gradient);
    trial.commit();
    run_.y.set(trial.y);
  });
  return select(is_accepted, end, now);
}

}  // namespace odec::integrate
