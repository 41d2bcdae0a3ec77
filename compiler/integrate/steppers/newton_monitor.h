#pragma once

#include <cmath>

#include "compiler/integrate/control/tolerance.h"

namespace odec::integrate {

// The convergence test of a Newton iteration with a fixed matrix. That converges linearly, at a rate
// ρ = ‖Δₖ‖/‖Δₖ₋₁‖, so the error that is left is about ρ/(1 − ρ)·‖Δₖ‖ (Hairer and Wanner, IV.8). Sizes are in
// tolerances.
class NewtonMonitor {
 public:
  // After more iterations, or at a slower rate, a shorter step is cheaper.
  struct Limits {
    int most_iterations;
    // A variable that leaves 0 changes by all of itself, and may do so only in a later iteration. So in these
    // first ones a correction may even grow.
    int lenient_iterations;
    double slowest_rate;
  };
  NewtonMonitor(const Limits& limits, const Tolerance& tolerance)
      : limits_(limits),
        rounding_(4 * epsilon(tolerance.rtol().type()) * estimate_reciprocal(tolerance.rtol())),
        previous_(real_like(rounding_, INFINITY)),
        iterations_(int32(rounding_.builder(), 0)),
        has_converged_(boolean(rounding_.builder(), false)),
        goes_on_(boolean(rounding_.builder(), true)) {}

  Bool goes_on() const { return goes_on_; }
  Bool has_converged() const { return has_converged_; }
  Int iterations() const { return iterations_; }

  // It is 0 for the first correction.
  Real rate_of(Real size) const { return size * estimate_reciprocal(previous_); }
  Bool tolerates(Real rate) const {
    constexpr double most_lenient_growth = 2;
    return iterations_ < limits_.lenient_iterations && rate < most_lenient_growth;
  }
  static Bool leaves_at_most(Real allowed, Real size, Real rate) {
    return rate * size <= allowed * (1 - rate);
  }

  // Ends an iteration. A correction of mere rounding is accurate too.
  void note(Real size, Bool is_accurate) {
    const Real rate = rate_of(size);
    has_converged_ = is_accurate || size <= rounding_;
    goes_on_ = !has_converged_ && iterations_ + 1 < limits_.most_iterations &&
               (tolerates(rate) || rate < limits_.slowest_rate);
    iterations_ = iterations_ + 1;
    previous_ = size;
  }

 private:
  Limits limits_;
  Real rounding_;
  Var<Real> previous_;
  Var<Int> iterations_;
  Var<Bool> has_converged_;
  Var<Bool> goes_on_;
};

}  // namespace odec::integrate
