#pragma once

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/root_finder.h"

namespace odec::integrate {

// An expression, or a derivative of it by θ, as a chain of points between which it is monotonic.
class TurningPoints {
 public:
  struct Point {
    Real theta;
    Real value;
  };

  TurningPoints(Run& run, Expr subject, int derivative = 0);

  const StepFunction& values() const { return values_; }
  Real slope_at(const DenseOutput& dense, Real theta) const {
    return slope_.at(slope_.restrict(dense), theta)[0];
  }
  // Visits the start, each turning point and the end, in order. The dense output is that of all variables.
  void visit(const DenseOutput& dense, Real from, Real to,
             const std::function<void(const Point&)>& visitor) const;

  // How far in θ a point may lie from the turn that it stands for.
  Real uncertainty(const DenseOutput& dense) const;
  // A change of a value by less than this share of it may be the solver's own error.
  Real noise() const;

 private:
  Run& run_;
  StepFunction values_;
  RootFinder slope_;
};

}  // namespace odec::integrate
