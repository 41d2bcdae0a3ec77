#include "compiler/integrate/reverse/costate_solver.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

// The solution's steps are as long as the tolerance allows, and the costates have the same time scales. Held
// to the very same error, every other step would have to be halved. A one-step method can afford more, since
// it goes on from a result of higher order than its estimate.
constexpr double slack_of_one_step = 6, slack_of_multistep = 1.5;
// A step is made up to this much longer, rather than be split.
constexpr double most_lengthening = 1.15;
constexpr double safety = 0.85, most_shrinkage = 0.1, most_growth = 10;
// Steps that are equal but for this share are made equal, since a multistep method counts them.
constexpr double same_length = 1e-9;
// A costate is held to its own size, down to this share of the largest. The largest is followed down to this
// share of what it has been.
constexpr double followed_share = 0.03, followed_decay = 1e-5;
// What leaves 0 like a high power of time has the same relative error in any step.
constexpr double shortest_share = 1e-20;

// A Gauss rule has fewer nodes, and allows steps that are about a fifth longer. It wins only where the dense
// output takes no stages and the integrands are cheap beside the rates.
bool favours_stage_quadrature(const derive::Problem& backward, const Method& method) {
  constexpr double cheap_share = 0.5;
  const auto cost = [&](std::span<const Expr> formulas) {
    return evaluation_cost(formulas, backward.symbols(), backward.time).operations;
  };
  return !method.is_implicit() && (!method.dense.c.empty() || cost(backward.adjoint->factored.by_products) >
                                                                  cheap_share * cost(backward.equations()));
}

std::vector<Expr> formulas_of(const derive::Problem& backward) {
  std::vector<Expr> formulas = backward.equations();
  formulas.append_range(backward.adjoint->factored.by_products);
  formulas.append_range(backward.adjoint->factored.integrands);
  return formulas;
}

}  // namespace

KernelConfig costate_config(KernelConfig config) {
  Method& method = config.method;
  if (method.family != Family::bdf)
    method = find_method(method.is_implicit() ? "rodas5p"
                         : method.order <= 5  ? "tsit5"
                         : method.order <= 7  ? "vern7"
                                              : "dop853");
  config.leg.share_of_rtol = method.family == Family::bdf ? slack_of_multistep : slack_of_one_step;
  config.features.erase(Feature::step_options);
  config.features.insert(Feature::state_atol);
  return config;
}

CostateSolver::CostateSolver(Run& run, const std::vector<Expr>& states)
    : run_(run),
      solution_(run),
      takes_stage_quadrature_(favours_stage_quadrature(run.problem, run.config.method)),
      rhs_(run,
           takes_stage_quadrature_ ? run.problem.adjoint->factored.by_products : std::span<const Expr>()),
      tolerance_(run, rhs_),
      stepper_(make_stepper({run, rhs_, tolerance_, boolean(run.builder, true)})),
      quadrature_(takes_stage_quadrature_ ? make_stage_quadrature(run, tolerance_)
                                          : make_gauss_quadrature(run, states)),
      waves_(run, formulas_of(run.problem)),
      first_slope_(run.new_vector()),
      length_(run.time(0)),
      last_length_(run.number(0)),
      largest_costate_(run.number(0)),
      largest_effect_(run.number(0)),
      attempts_(run.integer(0)),
      needs_restart_(boolean(run.builder, true)) {}

void CostateSolver::start() {
  quadrature_->start();
  length_ = INFINITY;
  last_length_ = 0;
  largest_costate_ = 0;
  largest_effect_ = 0;
  attempts_ = 0;
  needs_restart_ = true;
}

// A costate times its variable is an effect on the objective, whatever their units. But a variable near 0 may
// still be moved by a parameter. So a costate is negligible only if it is so both by itself and by its
// effect.
Real CostateSolver::set_tolerances(const Vec& costates, Real length) {
  const std::vector<Vec> y = solution_.dense().coefficients;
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

// What is left is divided evenly.
TimeStep CostateSolver::step_towards(Real now, Real limit, Real wanted) const {
  const double lengthening = run_.config.method.family == Family::bdf ? 1 + same_length : most_lengthening;
  const Real left = limit - now, pieces = ceil(left / (lengthening * wanted));
  const Bool lands = pieces <= 1;
  const Real end = select(lands, limit, now + left / pieces), length = run_.to_working(end - now);
  return {now, end, select(abs(length - last_length_) <= same_length * length, last_length_, length), end,
          lands};
}

void CostateSolver::choose_length(const Trial& trial, const GradientQuadrature::Estimate& quadrature,
                                  Bool is_solved, Bool is_accepted) {
  const auto factor_for = [&](Real error, int order) {
    const Real factor = safety * to_f64(estimate_exp2(estimate_log2(error) * (-0.5 / order)));
    return min(max(factor, most_shrinkage),
               select(is_accepted, run_.time(most_growth), 1 / (2 * most_lengthening - 1)));
  };
  const Method& method = run_.config.method;
  const Real length = to_f64(trial.step.length);
  const Real own = trial.next_length ? to_f64(*trial.next_length)
                                     : length * factor_for(trial.error_size, method.error_order + 1);
  const Real for_quadrature =
      length * factor_for(select(is_solved, quadrature.error_size, INFINITY), quadrature.order);
  const Real next =
      min(own, trial.next_length ? select(is_accepted, max(for_quadrature, length), for_quadrature)
                                 : for_quadrature);
  // A step that was cut short says little about a longer one.
  const Real kept =
      select(trial.step.is_pinned, length_, trial.next_length ? min(length_, 2 * length) : next);
  length_ = select(is_accepted && next >= length, max(next, kept), next);
  last_length_ = trial.step.length;
}

Real CostateSolver::attempt(Real now, Real limit, const VecVar& gradient) {
  const Vec costates = run_.y.get();
  if_(needs_restart_, [&] {
    first_slope_.set(stepper_->restart(now, costates));
    quadrature_->restart();
    waves_.restart();
  });
  needs_restart_ = false;

  const Real proposal = run_.to_working(min(length_, limit - now));
  const Real scale = set_tolerances(costates, proposal);
  const auto interval = [&](Real wanted) {
    return step_towards(now, limit, select(wanted == proposal, length_, to_f64(wanted)));
  };
  const Trial trial =
      stepper_->attempt(now, costates, {proposal, interval, boolean(run_.builder, false), attempts_});
  attempts_ = attempts_ + 1;

  const GradientQuadrature::Estimate estimate = quadrature_->estimate(trial, scale);
  const Bool is_solved = trial.is_solved.value_or(boolean(run_.builder, true)) && is_finite(trial.y);
  const WaveGuard::Verdict waves = waves_.judge(trial, costates, run_.number(0));
  const Bool is_accepted = (is_solved && trial.error_size <= 1 && estimate.error_size <= 1 && waves.allows) ||
                           trial.step.end - now <= max(shortest_share * limit, derive::time_rounding * now);
  choose_length(trial, estimate, is_solved, is_accepted);
  length_ = min(length_, to_f64(waves.limit(run_.number(INFINITY), is_accepted)));
  if_(is_accepted, [&] {
    estimate.accumulate(gradient);
    trial.commit();
    run_.y.set(trial.y);
  });
  return select(is_accepted, trial.step.end, now);
}

}  // namespace odec::integrate
