#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// Keeps a step from aliasing a wave. Stages that are periods apart see arbitrary values of it, and among the
// runs of a batch, some of those make an error estimate small by chance.
//
// A wave may be too faint to matter, or cancel, so it does not limit the steps for good. Steps that leave it
// unresolved must be earned: each is only a little longer than the last, and a rejection or a jump starts
// that over. A wave that matters would have to be missed at every length on the way.
class WaveGuard {
 public:
  // Of the waves in these formulas.
  WaveGuard(Run& run, std::span<const Expr> formulas);

  void restart() { earned_ = 0; }

  struct Verdict {
    Bool allows;
    // The length of the next attempt, given the one that is wanted. It is called once.
    std::function<Real(Real wanted, Bool is_accepted)> limit;
  };
  // A step of up to `finest` counts as resolved.
  Verdict judge(const Trial& trial, const Vec& y, Real finest);

 private:
  Run& run_;
  std::optional<Formula> advances_;
  Var<Real> earned_;  // the length of the last accepted step, or 0
};

}  // namespace odec::integrate
