#pragma once

#include "compiler/derive/adjoint.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// Integrates ∂H/∂p over a step of the costates. The error is estimated on the adjoint's probes alone.
class GradientQuadrature {
 public:
  virtual ~GradientQuadrature() = default;

  struct Estimate {
    Real error_size;  // to the power of a step's weighted mean square error, and likewise at most 1
    int order;        // the error shrinks as this power of the step's length
    std::function<void(const VecVar& gradient)> accumulate;
  };

  virtual void start() = 0;
  // After a jump of the costates or of their rates.
  virtual void restart() {}
  // An integral far below this share of `objective_scale` may have any error.
  static constexpr double share_of_objective = 1e-6;
  virtual Estimate estimate(const Trial& trial, Real objective_scale) = 0;
};

// `run` solves for the costates, and `states` are the symbols of the solution.
std::unique_ptr<GradientQuadrature> make_gauss_quadrature(Run& run, const std::vector<Expr>& states);
// For an explicit method, whose right-hand side has the by-products of the adjoint's `factored`.
std::unique_ptr<GradientQuadrature> make_stage_quadrature(Run& run, const Tolerance& tolerance);

}  // namespace odec::integrate
