#pragma once

#include "compiler/integrate/root_finder.h"

namespace odec::integrate {

// Finds where an expression, or a derivative of it by θ, changes its sign along a step. It is for summaries,
// which need not land past a root as a switch must.
//
// An expression that is linear in the variables is a polynomial in θ. That has no more roots than its
// Bernstein coefficients have changes of sign (Lane and Riesenfeld, BIT 21, 1981), and Halley's method finds
// each in about two iterations. Any other expression goes to a RootFinder.
class CrossingFinder {
 public:
  CrossingFinder(Run& run, Expr subject, int derivative, int max_bisections);

  // The other members take this in the place of the dense output of all variables.
  DenseOutput restrict(const DenseOutput& dense) const;
  Real at(const DenseOutput& own, Real theta) const;
  Real radians(const DenseOutput& own) const { return general_ ? general_->radians(own) : run_.number(0); }

  // What a crossing is wanted for. The value at a turn is flat, so half the digits of its place give all of
  // its own.
  enum class Need { time, value_at_turn, nothing };
  // In θ, of the turns of an expression that may have corners.
  static double turn_precision(Type real) { return real == Type::f32 ? 1e-6 : 1e-10; }
  // The first place after `from` where the expression is no longer as `is_positive` says. Where the need does
  // not apply, a place near it will do.
  RootFinder::Crossing first_crossing(const DenseOutput& own, Real from, Real to, Bool is_positive, Need need,
                                      Bool applies) const;
  // Where it reaches `level`, given that it falls all the way from `from` to `to`.
  Real falls_to(const DenseOutput& own, Real from, Real to, Real level) const;

 private:
  Real precision() const;

  Run& run_;
  int derivative_;
  int max_bisections_;
  std::optional<RootFinder> general_;
  // Of a linear expression.
  std::optional<StepFunction> value_;
  std::optional<StepFunction> slope_;
};

}  // namespace odec::integrate
