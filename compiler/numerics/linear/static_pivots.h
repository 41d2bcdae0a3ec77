#pragma once

#include <cmath>

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// The order of the pivots cannot follow the values, so a pivot can vanish in a regular matrix. One that has
// lost half its digits is regularised: it is replaced by √ε times the largest entry that could have taken its
// place, which changes the matrix by as little. See LinearSolver::setup for `regularises`.
class StaticPivots {
 public:
  explicit StaticPivots(Bool regularises)
      : regularises_(regularises), are_good_(boolean(regularises.builder(), true)) {}

  // What to use for a pivot's real part. `scale` is the size of that entry, or of the shift.
  Real checked(Real re, Real magnitude, Real scale, Bool is_shifted) {
    const Real least = std::sqrt(epsilon(re.type())) * scale;
    const Bool is_lost = magnitude < least;
    are_good_ = are_good_ && !(is_lost && is_shifted);
    const Real pivot = select(is_lost && (regularises_ || !is_shifted), least, re);
    // An infinite pivot would make its unknown 0, and with it a step and its error. This makes them NaN.
    return fma(0, pivot, pivot);
  }
  Bool are_good() const { return are_good_; }

 private:
  Bool regularises_;
  Var<Bool> are_good_;
};

}  // namespace odec::numerics
