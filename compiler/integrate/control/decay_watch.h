// Under the default absolute tolerance a variable loses its relative accuracy once it has decayed: atol >
// 4·rtol·|y|. That is harmless and saves many steps, unless the remainder matters after all. This notices
// that on the run's own values, and the run is then solved again with a deeper tolerance.
//
// With v the remainders, J·v is the part of the rates f that would vanish with them. A variable whose rate
// that does not explain is forced from outside, as a gate is, and forgets its error; it is left out of v. The
// others matter if one leaves the decayed range, if h·J·v is a fair share of a variable just after a restart,
// or if their atol is a large relative error in one of derive/readings.h.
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
