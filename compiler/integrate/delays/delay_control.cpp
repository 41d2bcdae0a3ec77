#include "compiler/integrate/delays/delay_control.h"

#include <cmath>

#include "compiler/symbolic/derivative.h"
#include "compiler/symbolic/radii.h"

namespace odec::integrate {
namespace {

// No method resolves an episode in fewer steps, and an echo of short steps soon fades at this rate.
constexpr int most_records_in_view = 4;
// Of the clock's finest step. Records that short come from locating a switch, and hold no episode.
constexpr double shortest_view = 64;
// In tolerances, or in roundings where dense output has no more digits.
constexpr double allowed_mismatch = 0.1, roundings_of_dense_output = 1024;
// Each sweep gains an order. A fixed step has no shorter one to fall back on.
constexpr int slow_sweeps = 6, most_sweeps = 12, most_fixed_sweeps = 50;
// The first sweeps may have to bring a variable away from 0.
constexpr int sweeps_before_contraction = 3;
// The error that a variable may have gathered, in tolerances of one step.
constexpr double gathered_error = 16;

}  // namespace

DelayControl::DelayControl(Run& run, PastReader& past, const Tolerance& tolerance)
    : run_(run),
      past_(past),
      history_(past.history()),
      tolerance_(tolerance),
      sweeps_(run.integer(0)),
      last_mismatch_(run.number(0)),
      was_slow_(boolean(run.builder, false)) {
  const derive::Problem& problem = run.problem;
  std::vector<Expr> times(problem.delays.varying);
  std::ranges::transform(std::span(problem.delays.lags).first(times.size()), times.begin(),
                         &derive::Lag::time);
  if (!times.empty()) speeds_.emplace(run.formula(differentiate(times, problem.rates()), 1));

  if (problem.delays.leads.empty()) return;
  std::vector<Expr> errors, certain;
  ExprMap<Expr> seeds;
  for (const Expr symbol : problem.symbols())
    seeds[symbol] = errors.emplace_back(problem.graph->symbol("error"));
  symbolic::Radii radii(std::move(seeds));
  for (const Expr lead : problem.delays.leads) certain.push_back(lead - radii.of(lead));
  leads_.emplace(
      run.environment, certain,
      Formula::Signature{.arguments = {problem.symbols(), errors}, .calls = 2, .result = Type::f64});
}

Real DelayControl::begin_attempt() const {
  const Real longest = longest_step();
  past_.forget_reads();
  return longest;
}

// A step's stages could miss all of a brief episode in the past. So it may look back over a few steps only.
Real DelayControl::longest_step() const {
  const derive::Delays& delays = run_.problem.delays;
  if (!run_.config.method.is_adaptive() || delays.tracked == 0) return run_.number(INFINITY);
  const LocalArray<Real> times = past_.tracked_times();
  Var<Real> longest(run_.time(INFINITY));
  const auto limit = [&](Int lag, Real speed) {
    const Int beyond = history_.find(lag, times[lag]).record + most_records_in_view;
    const Real view = (history_.start_of(beyond) - times[lag]) / speed;
    longest = min(longest, select(beyond < history_.count() && speed > 0, view, INFINITY));
  };
  if (speeds_) {
    const Vec speeds((*speeds_)(run_.t(), run_.y.get()).in_memory());
    history_.for_each(delays.varying, [&](Int lag) { limit(lag, to_f64(speeds[lag])); });
  }
  history_.for_each(delays.tracked - delays.varying, [&](Int i) { limit(i + delays.varying, run_.time(1)); });
  return run_.to_working(max(team_reduce(Op::min, longest), shortest_view * run_.clock.finest_step()));
}

// Between what the step has read of itself and what it has become, as a share of what is allowed.
Real DelayControl::mismatch(const DenseOutput& dense, const Vec& weights) const {
  const Real reach = min(run_.theta_at(dense, past_.latest_read()), 1);
  const DenseOutput channels = dense.only(history_.variables());
  const Vec per_tolerance = weights.only(history_.variables());
  Var<Real> worst(run_.number(0));
  for_(run_.integer(1), run_.integer(3), [&](Int halves) {
    const Real theta = 0.5 * reach * to_real(run_.config.real, halves);
    const History::Place place = history_.place(history_.newest(), dense.time_at(theta));
    const Vec values = channels.at(theta);
    worst = max(worst, largest_of(values.map([&](Int i) {
                  const Real size = max(abs(values[i]), abs(channels.coefficients[0][i]));
                  return fma(-roundings_of_dense_output * epsilon(run_.config.real), size,
                             abs(values[i] - history_.value(place, i, 0))) *
                         per_tolerance[i];
                })));
  });
  return worst * (1 / allowed_mismatch);
}

Bool DelayControl::settle(Trial& trial, const Vec& y, Bool is_fixed) {
  DenseOutput dense = trial.interpolant();
  trial.interpolant = [kept = dense] { return kept; };
  const Bool is_usable = is_finite(dense.only(history_.variables()).at(run_.number(1)));
  if (run_.config.method.is_stochastic()) {
    history_.draft(dense, is_usable);
    return boolean(run_.builder, true);
  }

  const Bool is_solved = trial.is_solved.value_or(boolean(run_.builder, true));
  Var<Bool> repeats(boolean(run_.builder, false)), diverges(boolean(run_.builder, false));
  if_(past_.latest_read() > run_.t() + 4 * run_.clock.rounding_at(trial.step.end) && is_usable && is_solved,
      [&] {
        const Real now = mismatch(dense, tolerance_.weights(y, trial.y));
        // An input is known only to a draft of the whole step.
        const Bool is_open = now > 1 || (boolean(run_.builder, history_.has_inputs()) && sweeps_ == 0);
        diverges = is_open && select(is_fixed, sweeps_ >= most_fixed_sweeps,
                                     sweeps_ >= most_sweeps ||
                                         (sweeps_ >= sweeps_before_contraction && now > last_mismatch_));
        repeats = is_open && !diverges;
        last_mismatch_ = now;
      });
  history_.draft(dense, is_usable && is_solved && !diverges);
  was_slow_ = sweeps_ >= slow_sweeps;
  sweeps_ = select(repeats, sweeps_ + 1, 0);
  trial.is_solved = is_solved && !diverges;
  if (trial.next_length) trial.next_length = select(diverges, 0.25 * trial.step.length, *trial.next_length);
  return !repeats;
}

Bool DelayControl::looks_ahead() const {
  if (!leads_) return boolean(run_.builder, false);
  const Vec y = run_.y.get();
  const Vec errors =
      y.map([&](Int i) { return gathered_error * fma(tolerance_.rtol(), abs(y[i]), tolerance_.atol(i)); });
  return largest_of((*leads_)(run_.t(), {y, errors})) > 4 * run_.clock.rounding_at(run_.t());
}

}  // namespace odec::integrate
