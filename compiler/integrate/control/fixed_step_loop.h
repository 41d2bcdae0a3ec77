#pragma once

#include "compiler/integrate/control/step_control.h"

namespace odec::integrate {

// The fixed steps before the next thing that happens are taken in a bare loop. If they go wrong, they are
// taken again one by one, to find out when.
class FixedStepLoop {
 public:
  // Between two looks at whether the launch is cancelled.
  static constexpr int most_steps = 4096;

  FixedStepLoop(Run& run, Stepper& stepper, StepControl& control);

  void start() { is_allowed_ = true; }
  // Takes the steps that end before `time`, and adds them to the counts.
  void advance(Real time, Var<Int>& steps, Var<Int>& attempts);

 private:
  Vec after_steps(Int count, Int steps) const;

  Run& run_;
  Stepper& stepper_;
  StepControl& control_;
  Var<Bool> is_allowed_;
};

}  // namespace odec::integrate
