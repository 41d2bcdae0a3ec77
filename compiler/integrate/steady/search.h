#pragma once

#include <memory>

#include "compiler/integrate/control/tolerance.h"

namespace odec::integrate {

// Leads a run to its steady state. It takes no steps of its own: it lets the run go on past its end, or start
// over from another state, until it is steady. Phases are those of the Integrator.
class SteadySearch {
 public:
  virtual ~SteadySearch() = default;

  // Once the run's inputs and initial values are loaded, which happens again whenever it starts over.
  virtual void load(Bool is_new) = 0;
  // These return the phase that the run goes on in. The second is for a run that is over.
  virtual Int after_step(Int phase, Int attempts) = 0;
  virtual Int after_end(Int phase, Int steps) = 0;
  // Of the times that the run has started over.
  virtual Int earlier_steps() const = 0;
  // Of a rest point: what each variable that has decayed is uncertain by, and 0 for the others.
  virtual Vec uncertainties() const { return {}; }
};

std::unique_ptr<SteadySearch> make_rest_search(Run& run, const RightHandSide& rhs,
                                               const Tolerance& tolerance);
std::unique_ptr<SteadySearch> make_periodic_search(Run& run, const Tolerance& tolerance);

// Null unless the kernel's leg lasts until a steady state.
inline std::unique_ptr<SteadySearch> make_steady_search(Run& run, const RightHandSide& rhs,
                                                        const Tolerance& tolerance) {
  if (run.config.leg.until == Leg::Until::rest) return make_rest_search(run, rhs, tolerance);
  return run.config.leg.until == Leg::Until::periodic ? make_periodic_search(run, tolerance) : nullptr;
}

}  // namespace odec::integrate
