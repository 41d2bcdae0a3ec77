#pragma once

#include "compiler/integrate/events/assigner.h"

namespace odec::integrate {

// Decides at each reinitialisation which of Problem::surfaces hold the solution.
//
// A surface is *touched* if it is held, or if the solution has just flowed across it. A touched switch takes
// hold if the far side pushes back, and a touched wall if the rebound would be too small to follow. Which of
// several hold together is a complementarity problem. Changing only the first one that is wrong solves it
// (Murty, 1974).
class HeldSurfaces {
 public:
  explicit HeldSurfaces(Run& run);

  void start();
  // Before anything changes at this instant.
  void enter();
  struct Change {
    Bool is_made;
    Bool would_slide;  // along a switch that this kernel only watches
  };
  // The modes must be up to date, and are out of date after a change.
  Change update();

 private:
  struct Reading;
  Reading read(const Vec& values, Int i) const;
  void note_touches(const Reading& now, Int i) const;
  Bool attracts(const Reading& now, Int i, Real margin) const;
  Bool can_rest(const Reading& now) const;
  void let_go(const Reading& now, Int i, Real side) const;
  Real state(size_t field, Int i) const;
  void set_state(size_t field, Int i, Real value) const;

  Run& run_;
  size_t count_;
  size_t holding_;  // the first so many can hold
  Formula values_;
  std::optional<Assigner> last_impact_;
  LocalArray<Real> arguments_;  // as last seen
  LocalArray<Real> sides_;
  LocalArray<Real> touches_;
  Var<Bool> is_start_;
  Var<Bool> has_flowed_;
};

}  // namespace odec::integrate
