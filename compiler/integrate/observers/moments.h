#pragma once

#include "compiler/integrate/run.h"
#include "compiler/numerics/compensated_sum.h"

namespace odec::integrate {

// The mean and the variance of a quantity, gathered in pieces. Two pieces of weights w₁ and w₂, whose means
// differ by δ, have the sum of squared deviations S₁ + S₂ + δ²·w₁w₂/(w₁ + w₂) (Chan, Golub and LeVeque,
// 1979). That stays accurate however large the mean is.
class Moments {
 public:
  explicit Moments(const Run& run)
      : weight_(run.builder, run.config.real),
        sum_(run.builder, run.config.real),
        spread_(run.builder, run.config.real) {}

  void clear() {
    for (CompensatedSum* part : {&weight_, &sum_, &spread_}) part->clear();
  }

  // `spread` is the weighted sum of the squared deviations from the piece's own mean.
  void add(Real weight, Real sum, Real spread) {
    const Real before = weight_.get(), shift = sum / weight - mean();
    spread_.add(spread + select(before > 0, shift * shift * (weight * (before / (before + weight))), 0));
    weight_.add(weight);
    sum_.add(sum);
  }

  void add_impulse(Real amount) { sum_.add(amount); }

  Real weight() const { return weight_.get(); }
  Real result(model::SummaryKind kind) const {
    const Real variance = max(spread_.get(), 0) / weight_.get() + 0 * mean();  // NaN if the mean is
    if (kind == model::SummaryKind::integral) return sum_.get();
    if (kind == model::SummaryKind::mean) return mean();
    return sqrt(kind == model::SummaryKind::rms ? fma(mean(), mean(), variance) : variance);
  }

 private:
  Real mean() const { return sum_.get() / weight_.get(); }

  CompensatedSum weight_;
  CompensatedSum sum_;
  CompensatedSum spread_;
};

}  // namespace odec::integrate
