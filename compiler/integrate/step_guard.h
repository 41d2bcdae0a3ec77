#pragma once

#include "compiler/integrate/track.h"

namespace odec::integrate {

// Bounds the sharp terms of the equations over a step; see derive/sharp_terms.h.
class StepGuard {
 public:
  explicit StepGuard(Run& run);

  // Whether the step comes near a pulse or a pole, and is too long to show its shape. The straight line
  // between its ends will do: wherever the variables are monotonic, its bounds are theirs.
  Bool is_blind(const Arc& chord) const;

 private:
  Bool may_miss_pulse(const Arc& chord) const;
  Bool may_miss_pole(const Arc& chord) const;

  Run& run_;
  std::optional<Range> exponents_;
  std::optional<Range> denominators_;
};

}  // namespace odec::integrate
