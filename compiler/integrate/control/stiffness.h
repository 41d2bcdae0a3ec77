#pragma once

#include "compiler/integrate/control/tolerance.h"
#include "compiler/integrate/rhs.h"

namespace odec::integrate {

// Stiffness detection. Tells when an explicit method should leave a run to an implicit one: many steps lie
// ahead, and they are short because of a fast mode that the solution does not follow. It looks at a few fixed
// counts of attempts, so its verdict on a run depends on nothing else.
class StiffnessTest {
 public:
  StiffnessTest(Run& run, const RightHandSide& rhs, const Tolerance& tolerance);

  void start();
  Int next_review() const { return next_review_; }
  // Cheap. Tells whether the run is slow enough to be examined, and schedules the next review.
  Bool review(Int attempts);
  Bool examine(Int attempts, Int steps, Real h);

 private:
  Run& run_;
  const Tolerance& tolerance_;
  const Formula& f_and_product_;
  Var<Int> next_review_;
  Var<Int> reviewed_attempts_;
  Var<Real> reviewed_time_;
  Var<Real> steps_ahead_;  // at the pace since the review before
  Var<Bool> looked_stiff_;
};

}  // namespace odec::integrate
