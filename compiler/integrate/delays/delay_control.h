#pragma once

#include "compiler/integrate/delays/past_reader.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// What delays ask of each step.
//
// A step that is longer than a delay *overlaps*: it reads its own dense output. It first reads the step
// before, continued, and is then taken again from its own result until the two agree (Bellen and Zennaro,
// Numerical Methods for Delay Differential Equations, 2003). Steps with noise are too rough to gain by that.
class DelayControl {
 public:
  DelayControl(Run& run, PastReader& past, const Tolerance& tolerance);

  void start() { sweeps_ = 0; }
  // Returns how long it may be.
  Real begin_attempt() const;
  // Keeps the trial as the history's draft, and tells whether it can be judged rather than taken again. If
  // the sweeps do not converge, it is left unsolved.
  Bool settle(Trial& trial, const Vec& y, Bool is_fixed);
  // Whether the last one took so many sweeps that a longer one would not pay.
  Bool was_slow() const { return was_slow_; }
  // At present, by more than the variables' errors explain.
  Bool looks_ahead() const;

 private:
  Real longest_step() const;
  Real mismatch(const DenseOutput& dense, const Vec& weights) const;

  Run& run_;
  PastReader& past_;
  History& history_;
  const Tolerance& tolerance_;
  std::optional<Formula> speeds_;  // of the times of the varying lags
  std::optional<Formula> leads_;
  Var<Int> sweeps_;
  Var<Real> last_mismatch_;
  Var<Bool> was_slow_;
};

}  // namespace odec::integrate
