#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// The size of an implicit step's error.
//
// A stiff variable is accurate at the end of however long a step, so the embedded estimate says nothing of
// the dense output u. Where that is read, its error at midstep counts too, estimated from its defect:
//   e = (shift·M − J)⁻¹·(f(t, u) − M·u').
class ImplicitError {
 public:
  explicit ImplicitError(const StepperContext& context) : context_(context) {}

  // Sets the trial's error size from its error. `solve` applies the inverse of the step's matrix.
  void measure(Trial& trial, const Vec& y, const std::function<Vec(const Vec&)>& solve) const;

 private:
  StepperContext context_;
};

}  // namespace odec::integrate
