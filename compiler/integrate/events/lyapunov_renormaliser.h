#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The renormalisation of Benettin's method for the largest Lyapunov exponent: the tangent is scaled back to a
// length of 1 at each restart, and the logarithms of the factors are summed. See derive::LyapunovTangent.
class LyapunovRenormaliser {
 public:
  explicit LyapunovRenormaliser(Run& run);

  void start();
  // Whether the tangent has to be scaled back, though nothing else happens.
  Bool is_out_of_range() const;
  // Just before the tangent is scaled, and once the jump is over.
  void enter();
  void leave();

 private:
  Real square() const { return square_(run_.t(), run_.y.get())[0]; }

  Run& run_;
  VecVar decay_and_offset_;
  Formula square_;
  Var<Real> left_at_;
  Var<Real> square_on_leaving_;
};

}  // namespace odec::integrate
