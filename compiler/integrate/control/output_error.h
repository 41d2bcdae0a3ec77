#pragma once

#include "compiler/integrate/control/tolerance.h"

namespace odec::integrate {

// Puts the job's outputs under the error control. An output g that is a small difference of large terms, such
// as the net flux of a fast equilibrium, magnifies an error e that the variables' own tolerance allows. So a
// step must also keep
//   |∇g·e| ≤ 10·rtol·|g| + Σ |∂g/∂yᵢ|·(atolᵢ + the rounding of yᵢ).
// Only the error in fast modes is meant. That is gone once the steps are short enough, whereas the drift of a
// conserved quantity, which is all error, would take them down to rounding. So the error counts only if half
// of it is left after a high-pass filter, once and twice: one pass could merely turn a slow oscillation's
// phase.
class OutputError {
 public:
  // Nothing if each output is a plain variable.
  static std::optional<OutputError> of(Run& run, const Tolerance& tolerance);
  OutputError(Run& run, const Tolerance& tolerance, const std::vector<Expr>& outputs);

  struct Sample {
    Real time;
    Vec y;
    std::array<Vec, 3> errors;  // as it is, and after each pass of the filter
  };
  // The square of the worst ratio of the two sides. |g| is the largest in the samples, which are of one step.
  Real size(std::span<const Sample> samples) const;

 private:
  const Clock& clock_;
  const Tolerance& tolerance_;
  size_t count_;
  Formula terms_;  // each g, then each sum, then each ∇g·e for the three errors in turn
};

}  // namespace odec::integrate
