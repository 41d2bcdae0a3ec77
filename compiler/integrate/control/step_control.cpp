#include "compiler/integrate/control/step_control.h"

#include <cmath>

namespace odec::integrate {
namespace {

// The usual bounds on the change of a step, as in Hairer's codes. All are base-2 logarithms of factors.
const double log_most_shrinkage = std::log2(0.2), log_most_growth = std::log2(10.0);
// With the usual 0.9, an explicit method loses up to a quarter of its attempts. At equal error, the models in
// bench/ take the fewest with 0.7 to 0.75.
const double log_implicit_safety = std::log2(0.9), log_explicit_safety = std::log2(0.75);
// After equations that could not be solved, which say nothing of the error.
constexpr double log_shrinkage_if_unsolved = -1.5;
// A shorter retry improves a truncation error by far more than this. Rounding noise does not improve.
constexpr double log_least_recovery = 0.3;
// Keeps the factor of an infinite error finite, since NaN stands for no rejection.
constexpr double log_least_factor = -100;
// Stands for a step that left the domain, which is why a run fails if the next one is too short.
constexpr double log_outside_domain = -101;
// A step that closes in on a feature must be shorter than the last. Far too long a step says little of how
// much.
constexpr double guard_safety = 0.7, most_guard_shrinkage = 0.125;
// Of the time that a clock has counted: 256 of its roundings.
constexpr double last_digits = 0x1p-44;
// A step is made up to this much longer, rather than leave a sliver before its limit.
constexpr double most_lengthening = 1.01;
// A fast variable forgets the error of all steps but the last, and a Rosenbrock method has a lower order for
// it. So the last step has at most the first share of the usual length, and the one before it leaves room for
// that by taking at most the second share of what is left.
constexpr double last_step_share = 0.5, share_before_last = 0.7;

Real single(const Run& run, double value) { return real(run.builder, Type::f32, value); }

}  // namespace

StepControl::StepControl(Run& run, Tolerance& tolerance)
    : run_(run),
      tolerance_(tolerance),
      guard_(run, tolerance),
      waves_(run, run.problem.equations()),
      has_options_(run.config.has(Feature::step_options)),
      is_fixed_(run.config.method.is_adaptive() && has_options_
                    ? run.arguments[&SolveArguments::fixed] != 0
                    : boolean(run.builder, !run.config.method.is_adaptive())),
      h_(run.number(0)),
      grid_steps_(run.integer(0)),
      last_wanted_(single(run, 0)),
      older_wanted_(single(run, 0)),
      last_log_length_(single(run, 0)),
      rejected_wanted_(single(run, 0)) {}

// The solution changes by its own size in a time τ, and a step of h errs by about (h/τ)^(order + 1) of that.
void StepControl::start(const Vec& y, const Vec& slope) {
  const Vec weights = tolerance_.initial_weights(y);
  const Real rate =
      tolerance_.rtol() * largest_magnitude(y.map([&](Int i) { return slope[i] * weights[i]; }));
  const Real tau = min(estimate_reciprocal(rate), run_.to_working(run_.clock.elapsed_at_end()));
  const Real share =
      estimate_exp2(estimate_log2(tolerance_.rtol()) * (1.0 / (run_.config.method.error_order + 1)));
  const Real dt = run_.to_working(run_.arguments[&SolveArguments::dt]);
  const Real estimate = tau * run_.to_working(share);
  h_ = select(is_fixed_, dt, bounded(has_options_ ? select(dt > 0, dt, estimate) : estimate));
  grid_steps_ = 0;
}

void StepControl::restart() {
  waves_.restart();
  last_wanted_ = 0;
  older_wanted_ = 0;
  last_log_length_ = NAN;
  rejected_wanted_ = NAN;
}

Real StepControl::bounded(Real length) const {
  if (!has_options_) return length;
  return min(max(length, run_.to_working(run_.arguments[&SolveArguments::dt_min])),
             run_.to_working(run_.arguments[&SolveArguments::dt_max]));
}

// With room for a last step that was lengthened.
Bool StepControl::is_shortest(Real length) const {
  if (!has_options_) return boolean(run_.builder, false);
  return length <=
         most_lengthening * most_lengthening * run_.to_working(run_.arguments[&SolveArguments::dt_min]);
}

Real StepControl::grid_time(Int steps) const {
  return fma(to_real(Type::f64, steps), run_.arguments[&SolveArguments::dt], run_.clock.start());
}

// Steps that --dt-max holds back are short already.
Bool StepControl::needs_short_last_step(Real limit, Real wanted) const {
  Bool is_needed = boolean(run_.builder, run_.config.method.family == Family::rosenbrock);
  if (run_.problem.has_breakpoints()) is_needed = is_needed && limit >= run_.clock.end();
  if (has_options_)
    is_needed = is_needed && wanted < run_.to_working(run_.arguments[&SolveArguments::dt_max]);
  return is_needed;
}

StepRequest StepControl::request(Real limit, Int number) const {
  const Real t = run_.t(), origin = run_.clock.origin();
  const Real at_limit = run_.problem.has_breakpoints() ? limit - origin : run_.clock.elapsed_at_end();
  const auto interval = [=, this](Real wanted) -> TimeStep {
    const Real left = run_.clock.length_until(at_limit);
    const Bool ends_gently = needs_short_last_step(limit, wanted);
    const Bool lands =
        bounded(select(ends_gently, last_step_share, run_.number(most_lengthening)) * wanted) >= left;
    const Bool leaves_room = ends_gently && share_before_last * left < wanted;
    const Real length = bounded(select(leaves_room, share_before_last * left, wanted));
    const Real next_on_grid = grid_time(grid_steps_ + 1);
    const Real fixed_end = select(next_on_grid >= limit - run_.clock.rounding_at(limit), limit, next_on_grid);
    // A whole step is exactly dt long, as it is in FixedStepLoop.
    const Bool is_whole =
        abs(fixed_end - t - run_.arguments[&SolveArguments::dt]) <= run_.clock.rounding_at(fixed_end);
    const Real fixed_length = select(is_whole, h_, run_.to_working(fixed_end - t));
    const Real after = select(lands, at_limit, run_.clock.elapsed_after(length));
    return {.start = t,
            .end = select(is_fixed_, fixed_end, select(lands, limit, origin + after)),
            .length = select(is_fixed_, fixed_length, select(lands, left, length)),
            .elapsed = select(is_fixed_, fixed_end - origin, after),
            .is_pinned = is_fixed_ || lands,
            .is_short = is_fixed_ || lands || leaves_room};
  };
  return {h_, interval, is_fixed_, number};
}

void StepControl::arrive(Real time) {
  grid_steps_ = grid_steps_ + to_int(Type::i32, is_fixed_ && time + run_.clock.rounding_at(time) >=
                                                                 grid_time(grid_steps_ + 1));
}

// The gains are those of Hairer and Wanner (IV.2), of Kennedy and Carpenter (2003), and of Gustafsson (1994).
// Where stability limits an explicit step, its full prediction would make it swing.
Real StepControl::smoothed(Real wanted, Real log_length) const {
  const Real pi = fma(0.85, wanted, -0.2 * last_wanted_);
  const auto predicted = [&](double gain) {
    return fma(2 * gain, wanted, fma(-gain, last_wanted_, log_length - last_log_length_));
  };
  switch (run_.config.controller) {
    case Controller::i: break;
    case Controller::pi: return pi;
    case Controller::pid: return fma(0.49, wanted, fma(-0.34, last_wanted_, 0.1 * older_wanted_));
    case Controller::predictive:
      return run_.config.method.is_implicit() ? min(wanted, predicted(1)) : min(pi, predicted(0.75));
  }
  return wanted;
}

Real StepControl::next_length(const Trial& trial, Bool is_accepted, Bool is_in_domain, const Vec& y) {
  const double power = run_.config.method.error_order + 1;
  const double log_safety = run_.config.method.is_implicit() ? log_implicit_safety : log_explicit_safety;
  const Real wanted = fma(estimate_log2(trial.error_size), -0.5 / power, log_safety);
  const Bool stagnates = wanted - rejected_wanted_ < log_least_recovery;
  if (tolerance_.follows_variables()) {
    // A variable that reaches 0 in a finite time cannot be followed all the way, since the clock runs out of
    // digits first. What it changes by in such a step is its error.
    const Bool is_too_deep =
        tolerance_.is_deep() && trial.step.length < last_digits * run_.clock.rough_elapsed();
    if_(is_too_deep || (!is_accepted && (stagnates || tolerance_.is_deep())), [&] {
      const Vec error = y.map([&](Int i) { return select(is_too_deep, trial.y[i] - y[i], trial.error[i]); });
      tolerance_.raise_atol_to_noise(y, trial.y, error, trial.step.length, stagnates || is_too_deep);
    });
    tolerance_.raise_atol_of_rounded_zeros(y, trial.y, trial.error, trial.step.length);
  }
  if (!run_.config.method.is_implicit())
    tolerance_.raise_atol_to_measured_noise(y, trial.y, trial.step.length, trial.error_size, nullptr);
  const Bool follows_rejection = is_finite(rejected_wanted_);
  rejected_wanted_ =
      select(is_accepted, NAN, select(is_in_domain, max(wanted, log_least_factor), log_outside_domain));
  if (trial.next_length) return *trial.next_length;

  const Real log_length = estimate_log2(trial.step.length);
  const Real if_accepted =
      min(smoothed(wanted, log_length), select(follows_rejection, 0, single(run_, log_most_growth)));
  const Real if_rejected =
      trial.is_solved ? select(*trial.is_solved, wanted, log_shrinkage_if_unsolved) : wanted;
  older_wanted_ = select(is_accepted, last_wanted_, older_wanted_);
  last_wanted_ = select(is_accepted, min(wanted, 1), last_wanted_);
  last_log_length_ = select(is_accepted, log_length, last_log_length_);
  const Real log_factor = max(select(is_accepted, if_accepted, if_rejected), log_most_shrinkage);
  const Real next = trial.step.length * run_.to_working(estimate_exp2(log_factor));
  // A step that was cut short to land on a switch says little about a longer one.
  return run_.problem.has_breakpoints() ? select(is_accepted && trial.step.length < 0.5 * h_, h_, next)
                                        : next;
}

StepControl::Verdict StepControl::judge(const Trial& trial, const Vec& y) {
  const Bool is_solved = trial.is_solved.value_or(boolean(run_.builder, true));
  const auto status = [&](Status value) { return run_.integer(static_cast<int>(value)); };
  const Bool is_in_domain = !guard_.leaves_domain(trial);
  const Bool is_at_edge = run_.problem.domain_margins.empty() ? boolean(run_.builder, false)
                                                              : rejected_wanted_ == log_outside_domain;
  Var<Bool> is_accepted(is_solved), has_failed(is_solved), is_number(is_solved);
  if_(
      is_fixed_,
      [&] {
        is_number = is_finite(trial.y) && is_in_domain;
        is_accepted = is_solved && is_number;
        has_failed = !is_accepted;
      },
      [&] {
        // NOLINTNEXTLINE(misc-redundant-expression): not NaN
        is_number = trial.error_size == trial.error_size && is_in_domain;
        const Real share = select(is_in_domain, guard_.share_of_resolution(trial, y), INFINITY);
        const WaveGuard::Verdict waves = waves_.judge(trial, y, guard_.finest_step());
        is_accepted = is_solved && is_number && trial.error_size <= 1 &&
                      ((share <= 1 && waves.allows) || is_shortest(trial.step.length));
        has_failed = !is_accepted && is_shortest(trial.step.length);
        const Real next = waves.limit(next_length(trial, is_accepted, is_in_domain, y), is_accepted);
        h_ = bounded(next);
        if_(share > 0, [&] {
          h_ = bounded(min(next, trial.step.length *
                                     max(guard_safety * estimate_reciprocal(share), most_guard_shrinkage)));
        });
      });
  const Bool stands_still = !run_.clock.is_moved_by(trial.step.length, trial.step.elapsed);
  return {is_accepted, has_failed || stands_still,
          select(is_solved,
                 select(is_number && !is_at_edge, status(Status::step_too_small), status(Status::not_finite)),
                 status(Status::no_convergence))};
}

}  // namespace odec::integrate
