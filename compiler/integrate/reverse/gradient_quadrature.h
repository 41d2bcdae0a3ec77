#pragma once

#include <deque>

#include "compiler/derive/adjoint.h"
#include "compiler/integrate/stepper.h"
#include "compiler/numerics/vec_stack.h"

namespace odec::integrate {

// Integrates ∂H/∂p over a step of the costates, by a Gauss rule of the step's order. One formula sums all the
// nodes, so that a name costs an operation or two for each.
//
// The rule's error is estimated on the adjoint's probes alone. With m nodes and the two ends, their highest
// divided difference is about z^(m+1)/(m+1)! of their size, for an integrand that changes like exp(z·θ); and
// the rule then errs by z^(2m)·(m!)⁴/((2m + 1)·((2m)!)³) of it.
class GradientQuadrature {
 public:
  // `states` are the symbols of the solution, and `run` solves for the costates.
  GradientQuadrature(Run& run, const std::vector<Expr>& states);

  struct Solution {
    DenseOutput dense;                        // of which only the coefficients are set
    std::function<Real(Real time)> theta_at;  // at a time of the backward problem
  };

  void start() const { totals_.fill(run_.number(0)); }
  // After a jump of the costates or of their rates.
  void restart() { pause_ = 0; }
  struct Estimate {
    Real error_size;  // to the power of a step's weighted mean square error, and likewise at most 1
    VecVar sizes;     // of the probes' integrals
    // The solution and the costates, at each node and then at the step's ends.
    VecStack states;
    VecStack costates;
  };
  // An integral far below `objective_scale` may have any error.
  Estimate estimate(const DenseOutput& costates, const Solution& solution, Real objective_scale);
  void accumulate(const TimeStep& step, const Estimate& estimate, const VecVar& gradient) const;

  struct Rule {
    std::vector<double> nodes;  // on [0, 1]
    std::vector<double> weights;
  };

 private:
  // Sets the estimate's sizes, and returns its error's.
  Real probe(const DenseOutput& step, const Estimate& values, Real objective_scale) const;

  Run& run_;
  Rule rule_;
  std::vector<double> points_;  // its nodes, and then the ends
  Formula probes_;
  std::deque<Formula> sums_;  // each for the next few names
  VecVar totals_;             // of the probes' sizes so far
  bool may_pause_;
  Var<Int> pause_;  // how many more steps go without an estimate
  Var<Real> probed_length_;
};

}  // namespace odec::integrate
