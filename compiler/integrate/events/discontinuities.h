#pragma once

#include "compiler/integrate/delays/propagation.h"
#include "compiler/integrate/events/events.h"
#include "compiler/integrate/events/forcing.h"
#include "compiler/integrate/events/held_surfaces.h"
#include "compiler/integrate/events/lyapunov_renormaliser.h"
#include "compiler/integrate/events/saltation_update.h"
#include "compiler/integrate/events/switches.h"

namespace odec::integrate {

// All that interrupts a run's smooth course: switches, tables, events, and their echoes through delays.
class Discontinuities {
 public:
  // `past` is null without delays.
  Discontinuities(Run& run, PastReader* past);

  const Switches& switches() const { return switches_; }
  std::optional<RegimenTable>& regimen() { return forcing_.regimen; }
  // Whether the run is on a way that no output is to see.
  Bool is_hidden() const {
    return forcing_.regimen ? forcing_.regimen->is_cycling() : boolean(run_.builder, false);
  }
  // The time that the next step must not pass.
  Real limit() const { return run_.problem.has_breakpoints() ? limit_.get() : run_.clock.end(); }

  // Whether the run has to be reinitialised after a step that crossed no switch.
  Bool is_due() const;

  struct Hooks {
    std::function<Bool()> make_consistent;
    Events::OnFire on_fire;
    std::function<void(Side)> on_jump;
    std::function<void()> before_firing;
    std::function<void()> on_holding;  // a surface takes hold or lets go
  };
  void start();
  // Tells that a step is cut short at a switch.
  void arrive(const DenseOutput& dense, Real theta) const {
    if (saltation_) saltation_->arrive(dense, theta);
  }
  // Does all that happens at the present instant. Returns the status that the run ends with, or `going_on`.
  Int reinitialise(const Hooks& hooks, Int going_on);
  void finish() const { events_.finish(); }

 private:
  Int iterate_events(const Hooks& hooks, Int going_on);
  Bool update_modes();
  Bool is_chattering();

  Run& run_;
  ForcingTables forcing_;
  Switches switches_;
  std::optional<LyapunovRenormaliser> renormaliser_;
  std::optional<SaltationUpdate> saltation_;
  std::optional<Propagation> propagation_;
  std::optional<HeldSurfaces> surfaces_;
  Events events_;
  Var<Real> limit_;
  Var<Int> reinitialisations_;
  Var<Real> counted_since_;
};

}  // namespace odec::integrate
