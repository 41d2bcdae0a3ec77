#pragma once

#include "compiler/integrate/track.h"

namespace odec::integrate {

// Holds the modes of a problem's switches, and finds where they change.
class Switches {
 public:
  explicit Switches(Run& run);

  // Sets the modes of the time switches, and returns when the next one changes.
  Real update_in_time();
  // Sets the modes of the state switches, and tells whether any changed. One can depend on another, so they
  // are right only once none does.
  Bool update_in_state();
  void start();

  bool watches_state() const { return watch_.has_value(); }
  ModeWatch::Crossing first_crossing(const Arc& arc) const;

 private:
  Run& run_;
  std::vector<derive::Switch> state_switches_;  // the floors last
  VecVar time_modes_;
  VecVar state_modes_;
  std::optional<Formula> in_time_;
  std::optional<ModeWatch> watch_;
};

}  // namespace odec::integrate
