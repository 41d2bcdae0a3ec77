#pragma once

#include "compiler/integrate/step_function.h"

namespace odec::integrate {

// Bounds the sharp terms of the equations over a step; see derive/sharp_terms.h.
class StepGuard {
 public:
  explicit StepGuard(Run& run);

  // Whether the step comes near a pulse or a pole, and is too long to show its shape. The straight line
  // between its ends will do: wherever the variables are monotonic, its bounds are theirs.
  Bool may_miss_feature(const DenseOutput& chord) const;

 private:
  Bool may_miss_pulse(const DenseOutput& chord) const;
  Bool may_miss_pole(const DenseOutput& chord) const;

  Run& run_;
  std::optional<StepEnclosure> exponents_;
  std::optional<StepEnclosure> denominators_;
};

}  // namespace odec::integrate
