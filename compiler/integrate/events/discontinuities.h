#pragma once

#include "compiler/integrate/events/events.h"
#include "compiler/integrate/events/forcing.h"
#include "compiler/integrate/events/stretch.h"
#include "compiler/integrate/events/switches.h"
#include "compiler/integrate/events/tangent_jumps.h"

namespace odec::integrate {

// All that interrupts a run's smooth course: switches, tables and events.
class Discontinuities {
 public:
  // Made before any other formula of the run, since it holds symbols that they use.
  explicit Discontinuities(Run& run);

  // Whether a run can need settling anywhere but at its start.
  bool are_possible() const;
  const Switches& switches() const { return switches_; }
  // The time that the next step must not pass.
  Real limit() const { return run_.problem.has_stops() ? limit_.get() : run_.end(); }

  // Whether the run has to settle after a step that crossed no switch.
  Bool is_due() const;

  struct Hooks {
    std::function<Bool()> make_consistent;
    std::function<void(size_t event)> on_fire;
    std::function<void(Side)> on_jump;
  };
  void start();
  // Tells that a step is cut short at a switch.
  void arrive(const Arc& arc, Real theta) const {
    if (tangents_) tangents_->arrive(arc, theta);
  }
  // Does all that happens at the present instant. Returns the status that the run ends with, or `going_on`.
  Int settle(const Hooks& hooks, Int going_on);
  void finish() const { events_.finish(); }

 private:
  Int run_rounds(const Hooks& hooks, Int going_on);
  Bool is_chattering();

  Run& run_;
  Forcing forcing_;
  Switches switches_;
  std::optional<Stretch> stretch_;
  std::optional<TangentJumps> tangents_;
  Events events_;
  Var<Real> limit_;
  Var<Int> settlings_;
  Var<Real> counted_since_;
};

}  // namespace odec::integrate
