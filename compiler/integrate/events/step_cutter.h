#pragma once

#include "compiler/integrate/control/step_control.h"
#include "compiler/integrate/events/discontinuities.h"
#include "compiler/integrate/observer.h"

namespace odec::integrate {

// Ends an accepted step at its first zero crossing, and keeps the next from wasting as much.
class StepCutter {
 public:
  StepCutter(Run& run, Discontinuities& discontinuities, StepControl& control);

  // At a run's start, and whenever a crossing has changed something.
  void note_progress() { idle_crossings_ = 0; }

  struct Outcome {
    AcceptedStep accepted;
    Bool has_crossed;
  };
  // `y` and `taken` are the trial's end, and become that of the part that counts.
  Outcome cut(const Trial& trial, const VecVar& y, TimeStep& taken);

 private:
  Run& run_;
  Discontinuities& discontinuities_;
  StepControl& control_;
  Var<Int> idle_crossings_;
};

// See AcceptedStep::samples_until.
Real samples_until(const Clock& clock, const TimeStep& step, Bool may_end_at_jump);

}  // namespace odec::integrate
