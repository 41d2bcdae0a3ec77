#pragma once

#include "compiler/integrate/events/assigner.h"

namespace odec::integrate {

// Carries the tangents s across an instant τ at which switches change and events map y to g(y):
//   s⁺ = g'(y)·(s⁻ + f⁻·dτ) − f⁺·dτ,
// where the shift dτ is how far the instant moves. The formulas are those of derive::Saltation.
class SaltationUpdate {
 public:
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
