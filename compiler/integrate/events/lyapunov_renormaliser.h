#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The renormalisation of Benettin's method for Lyapunov exponents (Meccanica 15, 1980): the tangents are made
// orthonormal at each restart, and the logarithms of the factors are summed. See derive::LyapunovTangents.
class LyapunovRenormaliser {
 public:
  explicit LyapunovRenormaliser(Run& run);

  void start();
  // Whether that has to be done, though nothing else happens.
  Bool is_out_of_range() const;
  // Before a jump, which makes the tangents orthonormal, and once it is over.
  void enter();
  void leave();

 private:
  Run& run_;
  VecVar decay_and_offsets_;
  Var<Real> left_at_;
  Var<Real> square_on_leaving_;  // of the first tangent's length
};

// For each tangent, the logarithm of the length that its part orthogonal to the earlier ones would have if it
// were never scaled, in f64.
Vec logarithms_of_growth(const Run& run, Real time, const Vec& y);

}  // namespace odec::integrate
