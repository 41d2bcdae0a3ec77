#pragma once

#include "compiler/integrate/stepper.h"
#include "compiler/numerics/lu.h"

namespace odec::integrate {

// What implicit methods need of M y' = f(t, y), where M is 1 for differential variables and 0 for algebraic.
class ImplicitSystem {
 public:
  struct Linearisation {
    Vec jacobian;
    Vec f;
    std::optional<Vec> time_derivative;  // unless f does not depend on time
  };

  // `calls` is in how many places the stepper will evaluate f.
  ImplicitSystem(const StepperContext& context, int calls);

  Vec f(Real t, const Vec& y) const { return f_(t, y); }
  Linearisation linearise(Real t, const Vec& y) const;
  Lu factor(const Vec& jacobian, Real shift, std::optional<Real> imaginary_shift,
            Bool perturbs_pivots) const {
    return {plan_, jacobian, shift, imaginary_shift, perturbs_pivots};
  }

  Bool is_differential(Int i) const {
    return differential_ == plan_.size ? boolean(i.builder(), true) : i < differential_;
  }
  // base + M*scale*(the sum of weights[i]*terms[i])
  Vec add_mass_times(const Vec& base, Real scale, std::span<const double> weights,
                     std::span<const Vec> terms) const;

  // Sets the trial's error size. A stiff variable is accurate at the end of however long a step, and so its
  // estimate says nothing of the interpolant. Where that is read, its defect at midstep counts too; `solve`
  // applies the inverse of the step's matrix.
  void measure_error(Trial& trial, const Vec& y, const std::function<Vec(const Vec&)>& solve) const;

 private:
  ImplicitSystem(const StepperContext& context, int calls, const std::vector<symbolic::MatrixEntry>& entries);

  const Tolerance& tolerance_;
  Bool is_interpolated_;
  size_t differential_;
  size_t entries_;
  LuPlan plan_;
  Formula f_;
  Formula linearisation_;
};

}  // namespace odec::integrate
