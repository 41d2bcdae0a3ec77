#pragma once

#include <memory>

#include "compiler/integrate/control/tolerance.h"
#include "compiler/integrate/rhs.h"

namespace odec::integrate {

struct TimeStep {
  Real start;  // f64
  Real end;    // f64
  Real length;
  Real elapsed;    // on the run's clock, at the end
  Bool is_pinned;  // its end is a time that was known beforehand: a limit, or on the grid of fixed steps
  Bool is_short;   // it may be shorter than its error asks for: it is pinned, or prepares the last step

  Real at(double c) const { return c == 0 ? start : c == 1 ? end : fma(c, to_f64(length), start); }
};

// How long the next step may be.
struct StepRequest {
  Real proposal;
  // The step of about this length, after limits and the grid of a fixed step have had their say.
  std::function<TimeStep(Real length)> interval;
  Bool is_fixed;
  Int number;  // of steps before it

  TimeStep proposed() const { return interval(proposal); }
};

// An attempted step. Its functions are called before the run's own variables change.
struct Trial {
  TimeStep step;
  Vec y;
  Vec error;        // null where the method has no estimate
  Real error_size;  // its weighted mean square
  std::function<DenseOutput()> interpolant;
  std::function<void()> commit = [] {};  // tells the stepper that the step was accepted
  std::optional<Bool> is_solved;         // of an implicit method's equations
  std::optional<Real> next_length;       // from a method that chooses its own steps
  // The dense output's linear term, from a method for which the rest would cost more stages.
  std::function<Vec()> tangent;
  // The dense output at one θ, from a method that has a shorter way there than through the coefficients.
  std::function<Vec(Real)> value_at;
  std::function<Vec()>
      change;  // from an explicit method: what it added to the variables, before that rounded
  // From an explicit Runge-Kutta method: the right-hand side's at each stage, and then at the step's end.
  std::vector<Vec> by_products;
};

// A method. It proposes steps, and leaves their judgement to StepControl.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // Forgets the steps before, at the start or after a jump, and returns the right-hand side there.
  virtual Vec restart(Real t, const Vec& y) = 0;
  virtual Trial attempt(Real t, const Vec& y, const StepRequest& request) = 0;
};

struct StepperContext {
  Run& run;
  const RightHandSide& rhs;
  Tolerance& tolerance;
  Bool is_interpolated;  // whether anything reads between the steps' ends
};

std::unique_ptr<Stepper> make_explicit_rk(const StepperContext& context);
std::unique_ptr<Stepper> make_rosenbrock(const StepperContext& context);
std::unique_ptr<Stepper> make_dirk(const StepperContext& context);
std::unique_ptr<Stepper> make_collocation(const StepperContext& context);
std::unique_ptr<Stepper> make_bdf(const StepperContext& context);
std::unique_ptr<Stepper> make_taylor(const StepperContext& context);
std::unique_ptr<Stepper> make_stochastic_rk(const StepperContext& context);
std::unique_ptr<Stepper> make_formula_step(const StepperContext& context);

// y plus scale times the sum of θ^j weights[j - 1][i] terms[i].
inline DenseOutput weighted_dense_output(const TimeStep& step, const Vec& y, Real scale,
                                         const Matrix& weights, std::span<const Vec> terms) {
  DenseOutput dense{step.start, step.length, combine_rows(scale, weights, terms)};
  dense.coefficients.insert(dense.coefficients.begin(), y);
  return dense;
}

inline DenseOutput linear_dense_output(const TimeStep& step, const Vec& from, const Vec& to) {
  return {step.start, step.length, {from, to.map([&](Int i) { return to[i] - from[i]; })}};
}

// That of the run's method.
std::unique_ptr<Stepper> make_stepper(const StepperContext& context);

}  // namespace odec::integrate
