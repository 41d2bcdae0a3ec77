// A rate may be undefined at the very start, and nowhere else: 2*v/t at a centre, log(t), or t^-0.4. Every
// method would evaluate it there. So such a run begins a moment later, and the moment is so brief that all
// the rate could do within it is far inside the tolerance. Where no moment is, the singularity is not
// integrable, and the first step fails.
//
// With g the rates that are finite at the start, the moment δ must have δ·|f(t + δ, y + δ·g) − g| far below
// atol + rtol·|y|, and the run goes on from y + δ·g.
#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

class SingularStart {
 public:
  SingularStart(Run& run, const RightHandSide& rhs, const Tolerance& tolerance);

  // At the start or after a jump. It does nothing unless the run is on a pole or on the zero of a logarithm.
  void step_off() const;

 private:
  Run& run_;
  const Tolerance& tolerance_;
  std::optional<Formula> arguments_;  // which are 0 on such a point
  std::optional<Formula> rates_;
};

}  // namespace odec::integrate
