// Two reasons to reject a step that its error estimate cannot know of.
#pragma once

#include "compiler/derive/resolution.h"
#include "compiler/integrate/stepper.h"

namespace odec::integrate {

class StepGuard {
 public:
  StepGuard(Run& run, const Tolerance& tolerance);

  // Roughly the step's length as a share of the longest that resolves the model's features, or 0 where that
  // is far off; see derive/resolution.h.
  Real share_of_resolution(const Trial& trial, const Vec& y) const;
  // A step near the resolution of time goes through, because a pole may be harmless, as in atan(1/x).
  Real finest_step() const;
  // Whether it ends further outside the domain of a root than its error allows; see derive/domain_edges.h.
  Bool leaves_domain(const Trial& trial) const;

 private:
  Run& run_;
  const Tolerance& tolerance_;
  std::vector<size_t> used_;  // the variables that the test of resolution reads
  std::optional<Formula> excesses_;
  std::optional<Formula> shares_;
  std::optional<Formula> steep_excesses_;
  std::optional<Formula> steep_shares_;
  std::optional<Formula> margins_;
  std::optional<Formula> margins_with_error_;
};

}  // namespace odec::integrate
