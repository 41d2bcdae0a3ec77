#pragma once

#include "compiler/integrate/control/wave_guard.h"
#include "compiler/integrate/reverse/forward_solution.h"
#include "compiler/integrate/reverse/gradient_quadrature.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// Takes steps of the costates and of the gradient's integrals, back through one step of the solution. They
// have an error control of their own, since a solution that is easy to follow, such as one at rest, can have
// costates that are not. Most often one step is enough.
class CostateSolver {
 public:
  // `run` has the backward problem, and `states` are the symbols of the solution.
  CostateSolver(Run& run, const std::vector<Expr>& states);

  void start();
  // After a jump of the costates or of their rates.
  void restart() { needs_restart_ = true; }
  // Tries one step from the time `now` on, and returns the time that it reaches.
  Real attempt(Real now, Real limit, const VecVar& gradient);

  Vec solution_at(Real time) const { return solution_.at(time); }
  Int attempts() const { return attempts_; }
  const RightHandSide& rhs() const { return rhs_; }
  const Tolerance& tolerance() const { return tolerance_; }

 private:
  // Returns the objective's scale.
  Real set_tolerances(const Vec& costates, Real length);
  TimeStep step_towards(Real now, Real limit, Real wanted) const;
  void choose_length(const Trial& trial, const GradientQuadrature::Estimate& quadrature, Bool is_solved,
                     Bool is_accepted);

  Run& run_;
  ForwardSolution solution_;
  bool takes_stage_quadrature_;
  RightHandSide rhs_;
  Tolerance tolerance_;
  std::unique_ptr<Stepper> stepper_;
  std::unique_ptr<GradientQuadrature> quadrature_;
  WaveGuard waves_;
  VecVar first_slope_;
  Var<Real> length_;
  Var<Real> last_length_;
  Var<Real> largest_costate_;  // so far
  Var<Real> largest_effect_;
  Var<Int> attempts_;
  Var<Bool> needs_restart_;
};

// For the costates of a solution that has this one.
KernelConfig costate_config(KernelConfig config);

}  // namespace odec::integrate
