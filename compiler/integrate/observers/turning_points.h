#pragma once

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/observers/crossing_finder.h"

namespace odec::integrate {

// An expression, or a derivative of it by θ, as a chain of points between which it is monotonic.
class TurningPoints {
 public:
  struct Point {
    Real theta;
    Real value;
  };

  TurningPoints(Run& run, Expr subject, CrossingFinder::Need need, int derivative = 0);

  const StepFunction& values() const { return values_; }
  Real slope_at(const DenseOutput& dense, Real theta) const {
    return slope_.at(slope_.restrict(dense), theta);
  }
  // What a visitor can do without.
  struct Shortcuts {
    std::optional<Real> last_seen;  // the start is left out if it has this value, to within rounding
    std::optional<Bool>
        needs_maxima;  // if given, a point near a minimum will do, and if false near a maximum too
  };
  // Visits the start, each turning point and the end, in order. The dense output is that of all variables.
  void visit(const DenseOutput& dense, Real from, Real to, const Shortcuts& shortcuts,
             const std::function<void(const Point&)>& visitor) const;

  // How far in θ a point may lie from the turn that it stands for.
  Real uncertainty(const DenseOutput& dense) const;
  // A change of a value by less than this share of it may be the solver's own error.
  Real noise() const;

 private:
  Run& run_;
  StepFunction values_;
  CrossingFinder slope_;
  CrossingFinder::Need need_;
};

}  // namespace odec::integrate
