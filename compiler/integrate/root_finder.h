#pragma once

#include "compiler/integrate/step_function.h"

namespace odec::integrate {

// Zero crossing detection: finds where the first of several expressions changes its mode: its sign, or its
// floor.
//
// Interval arithmetic shows for each subinterval of the step that no mode changes there, or that each
// expression is monotonic, so that the subinterval's end tells. Others are halved. So two crossings within a
// step are found however close they are, until `max_bisections` are spent. This is interval
// bisection with a test of monotonicity (Moore, Interval Analysis, 1966).
class RootFinder : public StepFunction {
 public:
  // The last `floors` of the expressions are watched for their floor.
  RootFinder(Run& run, std::vector<Expr> expressions, int derivative, size_t floors, int max_bisections);

  Vec modes_at(const DenseOutput& dense, Real theta) const;

  struct Crossing {
    Bool is_found;
    Real theta;    // the first place past it, else `to`
    Bool is_last;  // no sign changes twice in the step
  };
  Crossing first_crossing(const DenseOutput& dense, Real from, Real to, const Vec& modes,
                          double precision) const;

 private:
  Bool is_sign(Int i) const;
  Real mode_of(Real value, Int i) const;
  Bool keeps_mode(Real value, Real mode, Int i) const;
  Real margin(Real value, Real mode, Int i) const;
  Real locate(const DenseOutput& dense, Real before, Real past, const Vec& modes, const Vec& values_past,
              double precision) const;

  size_t signs_;
  int max_bisections_;
  Formula bounds_;  // of the expressions and of their slopes
};

}  // namespace odec::integrate
