#pragma once

#include "compiler/integrate/control/output_error.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// The size of an implicit step's error.
//
// A stiff variable is accurate at the end of however long a step, so the embedded estimate says nothing of
// the dense output u. Where that is read, its error at midstep counts too, estimated from its defect:
//   e = (shift·M − J)⁻¹·(f(t, u) − M·u').
// Both errors are also judged by OutputError, with the high-pass filter e − shift·(shift·M − J)⁻¹·M·e.
class ImplicitError {
 public:
  explicit ImplicitError(const StepperContext& context)
      : context_(context), outputs_(OutputError::of(context.run, context.tolerance)) {}

  // For a method that needs the midstep error in other cases than where the dense output is read.
  ImplicitError checking_middle_if(Bool condition) const {
    ImplicitError copy = *this;
    copy.context_.is_interpolated = condition;
    return copy;
  }

  // Sets the trial's error size from its error. `solve` applies the inverse of the step's matrix. A stepper
  // that has e already gives it as `midstep_error`.
  void measure(Trial& trial, const Vec& y, Real shift, const std::function<Vec(const Vec&)>& solve,
               const std::optional<Vec>& midstep_error = std::nullopt) const;

 private:
  StepperContext context_;
  std::optional<OutputError> outputs_;
};

}  // namespace odec::integrate
