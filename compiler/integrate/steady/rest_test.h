#pragma once

#include "compiler/integrate/rhs.h"

namespace odec::integrate {

// Tells whether a state is at rest. No threshold on a rate can do that, since any may hide a slow drift. So
// each rate must be explained by rounding: that of its own terms, or that of the variables which it reads.
// This holds in any units, and needs no inverse of a Jacobian that conserved sums make singular.
//
// A variable that tends to 0 never gets that close. Once it has decayed, it counts as uncertain by its
// `floor`, unless it is growing again of itself.
class RestTest {
 public:
  RestTest(Run& run, const RightHandSide& rhs);

  // `rate_errors` are what the rates are uncertain by for other reasons.
  Bool is_at_rest(Real t, const Vec& y, const Vec& floors, const std::optional<Vec>& rate_errors = {}) const;
  static Bool has_decayed(Real value, Real floor);
  // The largest of `effect` on some changes of these sizes, but for what is not finite.
  static Vec largest_effect(const Vec& sizes, const std::function<Vec(const Vec&)>& effect);
  // For how long to follow a solution before it is first tested; an f64.
  Real first_length(Real t, const Vec& y) const;
  // Each further length is so many times the last.
  static constexpr double lengthening = 8;
  // The floor of a variable that has this absolute tolerance.
  static Real floor_for(Real atol) { return 1e-3 * atol; }

 private:
  Vec product(Real t, const Vec& y, const Vec& direction) const;
  Bool grows_from(Real t, const Vec& y, const Vec& seeds) const;

  const RightHandSide& rhs_;
  const Formula& rates_and_product_;
  Formula rates_and_terms_;
};

}  // namespace odec::integrate
