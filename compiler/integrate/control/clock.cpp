#include "compiler/integrate/control/clock.h"

namespace odec::integrate {

Clock::Clock(Environment& environment, const model::Schedule& schedule, bool restarts)
    : environment_(environment),
      schedule_(schedule),
      recording_start_(schedule.start + schedule.warmup),
      end_(recording_start_ + schedule.duration),
      elapsed_(environment.f64_number(0)) {
  if (restarts) origin_.emplace(environment.f64_number(0));
}

Real Clock::first_time_after(Real elapsed) const {
  constexpr double over_half_an_ulp = 0x1.01p-53;
  const Real nearest = origin() + elapsed;
  return select(nearest - origin() > elapsed, nearest, fma(over_half_an_ulp, abs(nearest), nearest));
}

void Clock::reset(Real time) {
  if (origin_) *origin_ = time;
  elapsed_ = 0;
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
