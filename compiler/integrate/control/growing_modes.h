#pragma once

#include "compiler/integrate/control/tolerance.h"
#include "compiler/integrate/rhs.h"

namespace odec::integrate {

// An implicit step damps every mode with a large h·|λ|, even one that should grow (Re λ > 0). While such a
// mode is below the tolerance, the error estimate does not object, and the run rests on an unstable solution.
//
// So the Jacobian J is searched for one, now and then and at a run's end. A run in which one turns up is
// solved again with care: it is searched often, and its steps resolve each growing mode that is found. A Hopf
// bifurcation is approached and left through lightly damped oscillations, so a run that shows one is wary
// from there on, and is searched more often. If that is its first search and its last, it is solved again
// too.
//
// The search uses the Cayley transform (σ − J)⁻¹·(σ + J), whose eigenvalue (σ + λ)/(σ − λ) lies outside the
// unit circle just if Re λ > 0. It tells most where |λ| is near σ, so σ climbs a geometric ladder from 1/h,
// as the shifts of the ADI iteration do. A vector that dies on the way held no growing mode. What is left
// otherwise is iterated at the σ nearest to it, until it grows or dies.
class GrowingModes {
 public:
  GrowingModes(Run& run, const RightHandSide& rhs, const Tolerance& tolerance);

  void load(Bool repeats);
  void start();
  // A step that was cut short to land on a time says little.
  void note_step(Real length, Bool is_pinned) {
    last_step_ = select(is_pinned, max(length, last_step_), length);
  }
  Bool is_search_due(Int steps) const { return steps >= next_steps_ && run_.t() >= next_time_; }
  // Tells whether the run has to be solved again.
  Bool search(Int steps);
  Real longest_step() const { return longest_step_; }

 private:
  struct Probe;
  // Of the modes that steps of length h do not resolve.
  struct Finding {
    Real speed;       // |λ| of one that grows, or 0
    Bool oscillates;  // one has a damping ratio below about 0.2
  };
  Finding climb_ladder(Real h) const;
  void iterate_at(Probe& probe, const LinearSolver& solver, Real shift, Int rung, Bool lingers) const;
  Bool is_searched(Int i) const;
  void schedule(Int steps);

  Run& run_;
  const RightHandSide& rhs_;
  const Tolerance& tolerance_;
  Var<Bool> is_wary_;
  Var<Bool> is_careful_;
  Var<Int> next_steps_;
  Var<Real> next_time_;
  Var<Real> last_step_;
  Var<Real> longest_step_;
};

}  // namespace odec::integrate
