#pragma once

#include "compiler/integrate/events/assigner.h"

namespace odec::integrate {

// Carries the tangents across an instant at which switches change and events fire; see derive::Saltation.
class SaltationUpdate {
 public:
  // Made before any formula that uses the symbols of the shifts and the slopes.
  explicit SaltationUpdate(Run& run);

  void start() const;
  // Tells that the step of `dense` ends on a switch at `theta`.
  void arrive(const DenseOutput& dense, Real theta) const;

  // While the modes are still the old ones. `observe` runs once the shifts are known.
  void enter(const Vec& changes, const std::function<void()>& observe) const;
  void leave(const std::function<void()>& observe) const;

 private:
  Run& run_;
  VecVar shifts_;
  VecVar slopes_;
  Formula shift_values_;
  Assigner before_;
  Assigner after_;
};

}  // namespace odec::integrate
