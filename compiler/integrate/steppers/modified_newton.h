// The modified Newton iteration of a multistep method, for the correction d to a predicted value p:
//   f(t, p + d) = M·(slope + shift·d).
// It keeps its factors from step to step, as shift and Jacobian drift away from them. With the factors of
// σ₀·M − J₀, a mode λ converges at the rate |1 − s·(σ − λ)/(σ₀ − λ₀)|, where s scales the corrections. That
// quotient is σ/σ₀ for a slow mode, and for a fast one it is estimated from the diagonal of J, which is cheap
// to evaluate in every step. So a Jacobian that is out of date shows even where it would make the corrections
// small, and the iteration seem to have converged.
#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

class ModifiedNewton {
 public:
  explicit ModifiedNewton(const StepperContext& context);

  // After a jump, which may have changed the Jacobian wholly.
  void discard_factors() { has_factors_ = false; }

  struct Equations {
    Real t;
    Vec start;  // of the step
    Vec predicted;
    Vec slope;
    Real shift;
    Real allowed;  // the error that may be left, in tolerances
    Bool is_fixed;
  };
  // Tells whether the iteration has converged.
  Bool solve(const Equations& equations, const VecVar& correction);

  // The solver as the last iteration had it, and its shift.
  const LinearSolver& solver() const { return *solver_; }
  Real solver_shift() const { return matrix_.is_iterative() ? last_shift_.get() : factored_shift_.get(); }

 private:
  struct Mismatch {
    Real scale;  // s
    Real rate;
  };
  Mismatch mismatch(Real shift, const Vec& diagonal) const;
  void factor(const Equations& equations, const Vec& at, const Vec& diagonal);
  Bool iterate(const Equations& equations, const Vec& diagonal, const Mismatch& mismatch,
               const VecVar& correction);
  Vec solve_linear(const Equations& equations, const Vec& diagonal, const Vec& y, const Vec& residual) const;

  Run& run_;
  const RightHandSide& rhs_;
  const StepMatrix& matrix_;
  const Tolerance& tolerance_;
  Formula diagonal_;
  std::unique_ptr<LinearSolver> solver_;

  Var<Bool> has_factors_;
  Var<Real> factored_shift_;
  VecVar per_factored_diagonal_;  // the reciprocals of that of σ₀·M − J₀
  Var<Real> extra_iterations_;    // since the factorisation, beyond one a step
  Var<Real> last_shift_;
  Var<Real> rate_;  // of convergence, as it was last seen
};

}  // namespace odec::integrate
