#include "compiler/integrate/control/clock.h"

namespace odec::integrate {

F32Pair F32Pair::of(Real f64) {
  const Real high = to_real(Type::f32, f64);
  return {high, select(is_finite(high), to_real(Type::f32, f64 - to_f64(high)), 0)};
}

F32Pair F32Pair::plus(Real term) const {
  const Real small = low + term, total = high + small;
  return {total, small - (total - high)};
}

Clock::Clock(Environment& environment, const model::Schedule& schedule, bool restarts)
    : environment_(environment),
      schedule_(schedule),
      recording_start_(schedule.start + schedule.warmup),
      end_(recording_start_ + schedule.duration),
      elapsed_(environment.f64_number(0)),
      high_(environment.number(0)),
      low_(environment.number(0)),
      end_high_(environment.number(0)),
      end_low_(environment.number(0)) {
  if (restarts) origin_.emplace(environment.f64_number(0));
  if (is_paired()) elapsed_at_end();  // `reset` comes too late to ask for it
}

Real Clock::first_time_after(Real elapsed) const {
  constexpr double over_half_an_ulp = 0x1.01p-53;
  const Real nearest = origin() + elapsed;
  return select(nearest - origin() > elapsed, nearest, fma(over_half_an_ulp, abs(nearest), nearest));
}

Real Clock::length_until(Real elapsed) const {
  if (is_paired()) return (end_high_ - high_) + (end_low_ - low_);
  return to_real(environment_.real_type(), elapsed - elapsed_);
}

Real Clock::elapsed_after(Real length) const {
  return is_paired() ? pair().plus(length).sum() : elapsed_ + to_f64(length);
}

// A paired clock takes the steps that an f64 would. The time that it drops of them is below its 48 bits.
Bool Clock::is_moved_by(Real length, Real elapsed) const {
  return is_paired() ? length > 0x1p-53 * high_ : elapsed > elapsed_;
}

void Clock::advance(Real length, Real elapsed, Bool lands) {
  if (!is_paired()) return set_elapsed(elapsed);
  const F32Pair next = pair().plus(length);
  high_ = select(lands, end_high_, next.high);
  low_ = select(lands, end_low_, next.low);
}

Bool Clock::is_at_end() const { return is_paired() ? length_until({}) <= 0 : elapsed() >= elapsed_at_end(); }

void Clock::reset(Real time) {
  if (origin_) *origin_ = time;
  set_elapsed(environment_.f64_number(0));
  if (!is_paired()) return;
  const F32Pair end = F32Pair::of(elapsed_at_end());
  end_high_ = end.high;
  end_low_ = end.low;
}

void Clock::set_elapsed(Real elapsed) {
  elapsed_ = elapsed;
  if (!is_paired()) return;
  const F32Pair parts = F32Pair::of(elapsed);
  high_ = parts.high;
  low_ = parts.low;
}

void Clock::pin_if(Bool condition, Real time) {
  if (!origin_) return;
  *origin_ = select(condition, time, origin());
  elapsed_ = select(condition, 0, elapsed());
}

// Dekker's fast two-sum. It is exact where it matters, which is where the origin is the larger part.
void Clock::restart() {
  if (!origin_) return;
  const Real sum = now();
  elapsed_ = (origin() - sum) + elapsed();
  *origin_ = sum;
}

}  // namespace odec::integrate
