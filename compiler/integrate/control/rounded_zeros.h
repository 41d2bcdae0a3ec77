// A variable may start as the rounding of 0, as cos(π/2) does on a grid, and stay so by a symmetry. Its rate
// is then noise. Unlike one that starts at exactly 0, it keeps its relative accuracy if the steps are short
// enough, so no rejection gives it away, and the run would crawl.
#pragma once

#include "compiler/integrate/rhs.h"

namespace odec::integrate {

class RoundedZeros {
 public:
  // False only if the initial values are known to have none.
  static bool can_occur(const Run& run);

  RoundedZeros(Run& run, const RightHandSide& rhs);

  void start(const Vec& y);
  // For each attempt. Only a few are examined, and only in a run that starts with such variables.
  void when_due(const std::function<void()>& examine);
  // For each variable that the step shows to be noise, the rounding error of its rate; otherwise 0.
  Vec noise_of_rates(const Vec& y, const Vec& next, const Vec& error, Real length) const;

 private:
  Run& run_;
  const Formula& rates_and_product_;
  Var<Int> attempts_;  // counts from 1, or stays 0
};

// A few roundings of the largest variable. What is smaller may be nothing but noise.
Real rounding_of_largest(const Vec& y);

}  // namespace odec::integrate
