#pragma once

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/track.h"

namespace odec::integrate {

// An expression, or a derivative of it by θ, as a chain of points between which it is monotonic.
class TurningPoints {
 public:
  struct Point {
    Real theta;
    Real value;
  };

  TurningPoints(Run& run, Expr subject, int derivative = 0);

  const Track& values() const { return values_; }
  Real slope_at(const Arc& arc, Real theta) const { return slope_.at(slope_.focus(arc), theta)[0]; }
  // Visits the start, each turning point and the end, in order. The arc is that of all variables.
  void visit(const Arc& arc, Real from, Real to, const std::function<void(const Point&)>& visitor) const;

  // How far in θ a point may lie from the turn that it stands for.
  Real blur(const Arc& arc) const;
  // A change of a value by less than this share of it may be the solver's own error.
  Real noise() const;

 private:
  Run& run_;
  Track values_;
  ModeWatch slope_;
};

}  // namespace odec::integrate
