#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// Kahan's compensated summation. What rounding added to the sum s with a term x, ((s + x) − s) − x, is taken
// off the next term, so the error does not grow with the number of terms.
struct SumWithExcess {
  Real sum;
  Real excess;
};
inline SumWithExcess add_compensated(Real sum, Real term, Real excess) {
  const Real corrected = term - excess, after = sum + corrected;
  return {after, (after - sum) - corrected};
}

class CompensatedSum {
 public:
  CompensatedSum(Builder& builder, Type type)
      : sum_(real(builder, type, 0)), excess_(real(builder, type, 0)) {}

  void clear() {
    sum_ = 0;
    excess_ = 0;
  }
  void add(Real term) {
    const auto [sum, excess] = add_compensated(sum_, term, excess_);
    sum_ = sum;
    excess_ = excess;
  }
  Real get() const { return sum_; }

 private:
  Var<Real> sum_;
  Var<Real> excess_;
};

}  // namespace odec::numerics
