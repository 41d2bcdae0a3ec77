// Under the default absolute tolerance a variable loses its relative accuracy once it has decayed far below
// its largest value. That is harmless and saves many steps, unless the remainder matters after all: it grows
// back out of itself, as an epidemic does, a switch lets it drive another variable, or something reads it
// (derive/readings.h). This notices both on the run's own values, and the run is then solved again with a
// deeper tolerance.
#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

class DecayWatch {
 public:
  DecayWatch(Run& run, const RightHandSide& rhs, const Tolerance& tolerance);

  void start() { has_sunk_ = false; }
  void restart() { has_restarted_ = true; }
  // For an accepted step from `from` to `to`.
  Bool needs_deeper_tolerance(const TimeStep& step, const Vec& from, const Vec& to);

 private:
  Bool is_read(const TimeStep& step, const Vec& from, const Vec& to) const;
  Bool drives_growth(const TimeStep& step, const Vec& from, const Vec& to) const;
  Bool has_decayed(Int i, Real value) const;

  Run& run_;
  const Tolerance& tolerance_;
  Real largest_relative_error_;
  const Formula& rates_and_product_;
  std::optional<Formula> reading_errors_;
  Var<Bool> has_restarted_;  // since the last step with a decayed variable
  Var<Bool> has_sunk_;       // some variable has been well below the level at which it counts as decayed
};

}  // namespace odec::integrate
