#pragma once

#include "compiler/integrate/steppers/stored_stages.h"

namespace odec::integrate {

// Two estimates of low order extrapolate to one of high order (Hairer, Nørsett and Wanner, II.10):
// error = fine²/√(fine² + 0.01·coarse²), here in squares. The last term keeps 0/0 away.
inline Real extrapolate_error(Real fine, Real coarse) {
  return fine * (fine * estimate_reciprocal(fma(0.01, coarse, fine) + 1e-30));
}

// The weighted sums of an explicit Runge-Kutta step's slopes, which are RightHandSide::unscaled.
//
// Where a model says x' = u, the slopes of x are themselves sums of those of u. Summing these directly, as
// Nyström methods do, gives the same step with half the slopes to keep; and where no rate reads u, its stages
// are not computed at all.
class StageSums {
 public:
  StageSums(const Method& method, const RightHandSide& rhs);

  // y + h * the sum of weights*slopes; without y unless `from_y`. The slopes are those of the stages so far.
  Vec sum(const Vec& y, bool from_y, Real h, const Weights& weights, std::span<const Vec> slopes) const;
  // Starts the sums of all later stages, of the result and of its error; see combine_ahead.
  void start_later_sums(std::span<const Vec> slopes) const;

  // For stages in a loop, which store the slopes of all variables but the positions: those variables, a
  // stage's value given the `latest` of them, and views of each stage's slope for `sum`.
  std::vector<size_t> kept_slopes(size_t size) const;
  Vec stage_value(const Vec& y, Real h, const StoredStages& stored, const Vec& latest, Int stage) const;
  std::vector<Vec> whole_slopes(const Vec& y, Real h, const StoredStages& stored) const;

 private:
  // Where a variable's slope is among the kept ones, or for a position, its velocity's.
  struct SlopeSource {
    size_t place;
    std::optional<size_t> velocity;
  };
  std::vector<SlopeSource> sources(size_t size) const;
  Vec plain_sum(const Vec* y, Real h, const Weights& weights, std::span<const Vec> slopes) const;
  Weights of_accelerations(const Weights& weights) const;
  std::vector<Vec> accelerations(std::span<const Vec> slopes) const;

  const Method& method_;
  Matrix stage_rows_;            // the tableau, and then the result
  std::vector<double> factors_;  // empty where all are 1
  std::vector<size_t> positions_;
  std::vector<size_t> velocities_;
};

}  // namespace odec::integrate
