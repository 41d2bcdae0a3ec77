#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// A step's change is far smaller than the variable, so adding it rounds away some of its digits, and the same
// holds for time. Below abi::compensated_rtol that would outweigh the method's own error. There, what one sum
// has lost goes into the next (Kahan's summation; Hairer, Lubich and Wanner, VIII.5), and a step is exactly
// as long as the clock advances.
class CompensatedSteps {
 public:
  static bool serves(const KernelConfig& config);
  explicit CompensatedSteps(Run& run);

  void restart() const { excess_.fill(run_.number(0)); }
  StepRequest with_exact_length(StepRequest request) const;
  // The variables after an accepted step.
  Vec advance(const Trial& trial) const;

 private:
  Run& run_;
  Bool is_on_;
  VecVar excess_;
};

}  // namespace odec::integrate
