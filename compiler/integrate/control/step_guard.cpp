#include "compiler/integrate/control/step_guard.h"

#include <cmath>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/radii.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// The error that a variable may have gathered, in tolerances of one step.
constexpr double gathered_error = 16;
// Of the run's length. At the start the clock resolves any step, so a solution that starts on a pole needs
// this bound.
constexpr double finest_first_step = 0x1p-100;

}  // namespace

StepGuard::StepGuard(Run& run, const Tolerance& tolerance) : run_(run), tolerance_(tolerance) {
  if (!run.config.method.is_adaptive()) return;
  const derive::Problem& problem = run.problem;
  const derive::ResolutionTest test = derive_resolution_test(problem, epsilon(run.config.real));
  if (!test.shares.empty()) {
    std::vector<Expr> all = test.shares;
    all.append_range(test.excesses);
    const ExprMap<int> is_read = symbolic::count_uses(all);
    Formula::Signature signature{.arguments = {{}, {}, {}, {test.half_length}}};
    for (size_t i = 0; i < problem.variables.size(); ++i) {
      if (!is_read.contains(problem.variables[i].symbol) && !is_read.contains(test.half_changes[i])) continue;
      used_.push_back(i);
      signature.arguments[0].push_back(problem.variables[i].symbol);
      signature.arguments[1].push_back(test.half_changes[i]);
      signature.arguments[2].push_back(test.bows[i]);
    }
    excesses_.emplace(run.environment, test.excesses, signature);
    if (!test.steep_shares.empty()) {
      steep_excesses_.emplace(run.environment, test.steep_excesses, signature);
      steep_shares_.emplace(run.environment, test.steep_shares, signature);
    }
    signature.is_rare = true;
    shares_.emplace(run.environment, test.shares, signature);
  }

  if (problem.domain_margins.empty()) return;
  std::vector<Expr> errors, widened;
  ExprMap<Expr> seeds;
  for (const Expr symbol : problem.symbols())
    seeds[symbol] = errors.emplace_back(problem.graph->symbol("error"));
  symbolic::Radii radii(std::move(seeds));
  for (const Expr margin : group_elements(problem.domain_margins).roots)
    widened.push_back(margin + radii.of(margin));
  margins_.emplace(run.formula(problem.domain_margins, 1));
  margins_with_error_.emplace(run.environment, spread_arrays(widened),
                              Formula::Signature{.arguments = {problem.symbols(), errors}, .is_rare = true});
}

Real StepGuard::finest_step() const {
  return run_.to_working(fma(finest_first_step, run_.clock.elapsed_at_end(), run_.clock.finest_step()));
}

// The path is the parabola through the step's ends that has the solution's slope at the start.
Real StepGuard::share_of_resolution(const Trial& trial, const Vec& y) const {
  if (!shares_) return run_.number(0);
  const Vec from = y.only(used_), to = trial.y.only(used_),
            tangent = (trial.tangent ? trial.tangent() : trial.interpolant().coefficients[1]).only(used_);
  Vec half_change = from.map([&](Int i) { return 0.5 * (to[i] - from[i]); });
  const Vec bow = from.map([&](Int i) { return fma(0.25, tangent[i], -0.5 * half_change[i]); });
  const Vec middle = from.map([&](Int i) { return from[i] + half_change[i] + bow[i]; });
  // The limits are for a step with several stages.
  const double stretch = run_.config.method.steps_per_runge_kutta_step();
  if (stretch != 1) half_change = from.map([&](Int i) { return stretch * half_change[i]; });
  const Vec half_length(run_.builder, y.type(), {0.5 * stretch * trial.step.length});
  const Real time = trial.step.at(0.5);

  const auto exceeds = [&](const Formula& excesses) {
    return largest_of(excesses(time, {middle, half_change, bow, half_length})) > 0;
  };
  Var<Real> share(run_.number(0));
  const auto measure = [&](const Formula& shares) {
    // A move within the absolute tolerance is noise.
    const Vec atol = y.map([&](Int i) { return tolerance_.atol(i); }).only(used_);
    const auto denoised = [&](const Vec& move) {
      return move.map([&](Int i) { return select(abs(move[i]) > atol[i], move[i], 0); });
    };
    share = min(largest_of(shares(time, {middle, denoised(half_change), denoised(bow), half_length})),
                0.5 * trial.step.length * estimate_reciprocal(finest_step()));
  };
  if_(
      exceeds(*excesses_), [&] { measure(*shares_); },
      [&] {
        if (steep_shares_) if_(exceeds(*steep_excesses_), [&] { measure(*steep_shares_); });
      });
  return share;
}

Bool StepGuard::leaves_domain(const Trial& trial) const {
  if (!margins_) return boolean(run_.builder, false);
  const auto is_any_negative = [](const Vec& values) {
    return !all_of(values, [&](Int i) { return !(values[i] < 0); });
  };
  Var<Bool> leaves(is_any_negative((*margins_)(trial.step.end, trial.y)));
  if_(leaves, [&] {
    const Vec errors = trial.y.map(
        [&](Int i) { return gathered_error * fma(tolerance_.rtol(), abs(trial.y[i]), tolerance_.atol(i)); });
    leaves = is_any_negative((*margins_with_error_)(trial.step.end, {trial.y, errors}));
  });
  return leaves;
}

}  // namespace odec::integrate
