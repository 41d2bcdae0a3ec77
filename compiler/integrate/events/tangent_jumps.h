#pragma once

#include "compiler/integrate/events/assigner.h"

namespace odec::integrate {

// Carries the tangents across an instant at which switches change and events fire; see derive::Jumps.
class TangentJumps {
 public:
  // `shifts` holds the symbols of Jumps::shifts.
  TangentJumps(Run& run, VecVar shifts);

  // While the modes are still the old ones. `observe` runs once the shifts are known.
  void enter(const Vec& changes, const std::function<void()>& observe) const;
  void leave(const std::function<void()>& observe) const;

 private:
  Run& run_;
  VecVar shifts_;
  Formula shift_values_;
  Assigner before_;
  Assigner after_;
};

}  // namespace odec::integrate
