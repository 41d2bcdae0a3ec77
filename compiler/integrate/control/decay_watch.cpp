#include "compiler/integrate/control/decay_watch.h"

#include "compiler/derive/readings.h"

namespace odec::integrate {
namespace {

// A variable counts as decayed where its atol alone is a relative error of more than this many rtol. In f32
// the bar is no lower than what rounding leaves of a result anyway.
constexpr double rtols_of_error = 4, roundings_of_error = 1000;
// A variable that only passes through 0 moves by its whole scale in the time that the run has lasted. One
// that has decayed moves by less than its own size in this share of that time, or in so many steps
// if it is slowing them down.
constexpr double lingering_time = 1e-4, lingering_steps = 64;
// A fading oscillation passes that level in both directions. So growth counts only once a variable has been
// this many times lower, and has stayed there for so many steps at its present rate.
constexpr double hysteresis = 4, sunk_steps = 8;
// A rate that is of degree n in the remainders is J·v/n. Any other ratio means a source outside them.
constexpr double least_degree = 0.5, most_degree = 4;
// Each round finds that one more link of a chain is forced. A longer chain is only solved again in vain.
constexpr size_t rounds = 6;
// Of a variable that remainders drive, in one step.
constexpr double least_push = 1.0 / 64;

}  // namespace

DecayWatch::DecayWatch(Run& run, const RightHandSide& rhs, const Tolerance& tolerance)
    : run_(run),
      tolerance_(tolerance),
      largest_relative_error_(
          max(rtols_of_error * tolerance.rtol(), roundings_of_error * epsilon(run.config.real))),
      rates_and_product_(rhs.followed_by_product()),
      has_restarted_(boolean(run.builder, false)),
      has_sunk_(boolean(run.builder, false)) {
  const derive::Readings readings = find_readings(run.problem);
  if (!readings.relative_errors.empty())
    reading_errors_.emplace(
        run.environment, readings.relative_errors,
        Formula::Signature{.arguments = {run.problem.symbols(), readings.uncertainties}, .is_rare = true});
}

Bool DecayWatch::has_decayed(Int i, Real value) const {
  return largest_relative_error_ * abs(value) < tolerance_.followed_atol(i) && tolerance_.has_scale(i) &&
         value != 0;
}

Bool DecayWatch::needs_deeper_tolerance(const TimeStep& step, const Vec& from, const Vec& to) {
  // The first test is the cheapest, and also holds for variables that have no scale yet.
  const Vec shortfalls = from.map(
      [&](Int i) { return fma(-largest_relative_error_, abs(from[i]), tolerance_.followed_atol(i)); });
  Var<Bool> is_needed(boolean(run_.builder, false));
  if_(largest_of(shortfalls) > 0 && tolerance_.can_deepen(), [&] {
    if_(!all_of(from, [&](Int i) { return !has_decayed(i, from[i]); }), [&] {
      has_sunk_ = has_sunk_ || !all_of(from, [&](Int i) {
                    return !has_decayed(i, hysteresis * fma(sunk_steps, abs(to[i] - from[i]), abs(from[i])));
                  });
      is_needed = is_read(step, from, to) || drives_growth(step, from, to);
      has_restarted_ = false;
    });
  });
  return is_needed;
}

Bool DecayWatch::is_read(const TimeStep& step, const Vec& from, const Vec& to) const {
  if (!reading_errors_) return boolean(run_.builder, false);
  const Real steps_ahead =
      lingering_time * run_.to_working(step.end - run_.clock.start()) * estimate_reciprocal(step.length);
  const Vec uncertainties = from.map([&](Int i) {
    const Real reach = fma(min(max(steps_ahead, 1), lingering_steps), abs(to[i] - from[i]), abs(from[i]));
    return select(has_decayed(i, reach), tolerance_.atol(i), 0);
  });
  Var<Bool> is_read(largest_of(uncertainties) > 0);
  if_(is_read, [&] {
    is_read = largest_of((*reading_errors_)(step.start, {from, uncertainties})) > largest_relative_error_;
  });
  return is_read;
}

Bool DecayWatch::drives_growth(const TimeStep& step, const Vec& from, const Vec& to) const {
  const auto emerges = [&](Int i) { return has_decayed(i, from[i]) && to[i] != 0 && !has_decayed(i, to[i]); };
  Var<Bool> grows(has_restarted_ || (has_sunk_ && !all_of(from, [&](Int i) { return !emerges(i); })));
  if_(grows, [&] {
    const VecVar remainders(from.map([&](Int i) { return select(has_decayed(i, from[i]), to[i], 0); }));
    for_(run_.builder, rounds, [&](Int) {
      const Vec v = remainders.get(), both = rates_and_product_(step.end, {to, v});
      const Vec rates = both.slice(0, from.size()), own = both.slice(from.size(), from.size());
      const auto is_unforced = [&](Int i) {
        const Real along = select(rates[i] < 0, -own[i], own[i]), speed = abs(rates[i]);
        return i >= run_.problem.differential ||
               (along >= least_degree * speed && along <= most_degree * speed);
      };
      grows = !all_of(from, [&](Int i) {
        const Bool grows_back = has_sunk_ && emerges(i) && v[i] != 0 && is_unforced(i);
        const Real push = step.length * min(abs(own[i]), abs(rates[i]));
        const Bool is_driven =
            has_restarted_ && push > fma(least_push, abs(to[i]), tolerance_.at_full_scale(i));
        return !((grows_back || is_driven) && i < run_.problem.differential);
      });
      remainders.set(v.map([&](Int i) { return select(is_unforced(i), v[i], 0); }));
    });
  });
  return grows;
}

}  // namespace odec::integrate
