#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// Kahan's compensated summation. What rounding added to the sum s with a term x, ((s + x) − s) − x, is taken
// off the next term, so the error does not grow with the number of terms.
class CompensatedSum {
 public:
  CompensatedSum(Builder& builder, Type type)
      : sum_(real(builder, type, 0)), excess_(real(builder, type, 0)) {}

  void clear() {
    sum_ = 0;
    excess_ = 0;
  }
  void add(Real term) {
    const Real before = sum_, corrected = term - excess_, after = before + corrected;
    excess_ = (after - before) - corrected;
    sum_ = after;
  }
  Real get() const { return sum_; }

 private:
  Var<Real> sum_;
  Var<Real> excess_;
};

}  // namespace odec::numerics
