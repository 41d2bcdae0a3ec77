// Skips ahead along the orbit x, Φ(x), Φ(Φ(x)), … of a map that is dear to evaluate.
//
// The latest points and their residuals r = Φ(x) − x give a secant model of Φ on the space that they span, as
// in Anderson acceleration. With an orthonormal basis Q of that space, A = r'(x)·Q and M = I + Qᵀ·A, the
// model's orbit is x + Q·z after N iterations, where
//   z = (I + M + … + M^(N−1))·Qᵀ·r.
// Anderson's method would solve for the model's fixed point, which may be unstable or out of the orbit's
// reach. This follows the model's orbit instead, doubling N by squaring M, until the residual has all but
// gone or the model is no longer trusted. So it leaves an unstable point in the direction that the orbit
// does.
//
// Each new point is an affine combination of values of Φ, and so keeps every linear sum that Φ conserves.
#pragma once

#include "compiler/numerics/vec_stack.h"

namespace odec::numerics {

class OrbitExtrapolation {
 public:
  OrbitExtrapolation(Builder& builder, Type type, size_t size);

  void forget() { known_ = 0; }

  struct Skip {
    Vec point;
    Vec residual;     // that the model expects there
    Real iterations;  // between `image` and the point
    Bool converges;   // the model's residual has all but gone
  };
  // Learns that Φ(x) = image. Lengths are those of a vector times `weights`; elements of weight 0 are carried
  // along. The skip is no longer than `reach`, in the maximum norm, and spans about `most_iterations` at
  // most.
  Skip skip(const Vec& x, const Vec& image, const Vec& weights, Real reach, Real most_iterations);

 private:
  void orthonormalise(const Vec& x, const Vec& residual, const Vec& weights, const VecStack& basis,
                      const VecStack& slopes) const;
  void remember(const Vec& x, const Vec& residual);

  VecStack points_;  // the latest first
  VecStack residuals_;
  Var<Int> known_;
};

}  // namespace odec::numerics
