#pragma once

#include "compiler/integrate/control/step_guard.h"
#include "compiler/integrate/control/wave_guard.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// Step size control. A step is accepted if the weighted root mean square E of its estimated error is at most
// 1. Where E shrinks as h^q, the step that would just pass is h·w, with w = safety·E^(−1/q), and a controller
// smooths the latest factors w (Hairer and Wanner, IV.2).
//
// Fixed steps keep to the grid start + k·dt, whatever cuts one short.
class StepControl {
 public:
  StepControl(Run& run, Tolerance& tolerance);

  void start(const Vec& y, const Vec& slope);
  // After a jump: earlier errors say nothing of the next.
  void restart();

  // For a step that goes no further than `limit`.
  StepRequest request(Real limit, Int number) const;

  struct Verdict {
    Bool is_accepted;
    Bool has_failed;
    Int cause;  // a Status, where it is
  };
  Verdict judge(const Trial& trial, const Vec& y);

  // Notes that an accepted step ended at `time`, perhaps cut short by a switch.
  void arrive(Real time);
  // Keeps the steps from growing while switches end them early anyway.
  void cap(Real length) { h_ = select(is_fixed_, h_, min(h_, length)); }
  // The next attempt is at the same step again.
  void repeat(const Trial& trial) {
    if (trial.next_length) h_ = select(is_fixed_, h_, trial.step.length);
  }

  Bool is_fixed() const { return is_fixed_; }
  // Whether --dt-min allows no shorter step.
  Bool is_shortest(Real length) const;
  Real length() const { return h_; }
  Real grid_time(Int steps) const;
  Int grid_steps() const { return grid_steps_; }
  void skip_grid_steps(Int count) { grid_steps_ = grid_steps_ + count; }

 private:
  Real next_length(const Trial& trial, Bool is_accepted, Bool is_in_domain, const Vec& y);
  Real smoothed(Real wanted, Real log_length) const;
  Bool needs_short_last_step(Real limit, Real wanted) const;
  Real bounded(Real length) const;

  Run& run_;
  Tolerance& tolerance_;
  StepGuard guard_;
  WaveGuard waves_;
  bool has_options_;
  Bool is_fixed_;
  Var<Real> h_;
  Var<Int> grid_steps_;
  // The controller works in f32, on base-2 logarithms of the factors that the latest errors asked for.
  Var<Real> last_wanted_;
  Var<Real> older_wanted_;
  Var<Real> last_log_length_;
  Var<Real> rejected_wanted_;  // NaN unless the last attempt was rejected
};

}  // namespace odec::integrate
