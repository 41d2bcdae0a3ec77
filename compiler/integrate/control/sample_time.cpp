#include "compiler/integrate/control/sample_time.h"

#include <cmath>

namespace odec::integrate {
namespace {

constexpr int exact_in_f32 = 1 << 24;

}  // namespace

// A sample within the roundings of the step's end belongs to what follows, as it does for `samples_until`.
SampleHorizon SampleHorizon::of(const AcceptedStep& accepted) {
  return {accepted.samples_until, (1 - 0x1p-21) * accepted.dense.length};
}

SampleHorizon SampleHorizon::at_end(const Run& run) {
  return {run.t() + run.clock.output_slack(), run.to_working(run.clock.output_slack())};
}

SampleTime::SampleTime(Run& run)
    : run_(run),
      spacing_(run.time(0)),
      spacing_high_(run.number(0)),
      per_spacing_(run.number(0)),
      time_(run.time(0)),
      spacing_low_(run.number(0)),
      base_high_(run.number(0)),
      base_low_(run.number(0)),
      number_(run.number(0)) {}

void SampleTime::start(Real spacing) {
  spacing_ = spacing;
  spacing_high_ = run_.to_working(spacing);
  per_spacing_ = reciprocal(run_.to_working(spacing));
  if (!is_paired()) return;
  spacing_low_ = F32Pair::of(spacing).low;
  set_base(run_.clock.recording_start());
}

void SampleTime::set_base(Real time) {
  const F32Pair base = F32Pair::of(time - run_.clock.start());
  base_high_ = base.high;
  base_low_ = base.low;
}

void SampleTime::set(Int number, Bool exists) {
  const Real time =
      select(exists, fma(to_real(Type::f64, number), spacing_, run_.clock.recording_start()), INFINITY);
  if (!is_paired()) return set(time);
  number_ = select(exists, to_real(Type::f32, to_int(Type::i32, number)), NAN);
  if_(number > exact_in_f32, [&] { set(time); });
}

void SampleTime::set(Real time) {
  time_ = time;
  if (!is_paired()) return;
  set_base(time);
  number_ = 0;
}

Bool SampleTime::can_count_to(Int number) const {
  return boolean(run_.builder, is_paired()) && number <= exact_in_f32;
}

Real SampleTime::time() const {
  if (!is_paired()) return time_;
  const Real base = run_.clock.start() + F32Pair{base_high_, base_low_}.sum();
  return select(is_finite(number_), fma(to_f64(number_), spacing_, base), INFINITY);
}

// The large parts cancel within an fma, and what their difference rounds away joins the small ones.
Real SampleTime::ahead() const {
  const F32Pair now = run_.clock.pair();
  const Real high = base_high_ - now.high, low = (base_high_ - (high + now.high)) + (base_low_ - now.low);
  return fma(number_, spacing_high_, high) + fma(number_, spacing_low_, low);
}

Bool SampleTime::is_due(const TimeStep& step) const { return ahead() < step.length; }

Bool SampleTime::is_within(const SampleHorizon& horizon) const {
  return is_paired() ? ahead() < horizon.length : time_ < horizon.until;
}

Real SampleTime::intervals_to(const SampleHorizon& horizon) const {
  return (is_paired() ? horizon.length - ahead() : run_.to_working(horizon.until - time_)) * per_spacing_;
}

Real SampleTime::theta(const DenseOutput& step) const {
  return is_paired() ? max(ahead() * reciprocal(step.length), 0) : run_.theta_at(step, time_);
}

}  // namespace odec::integrate
