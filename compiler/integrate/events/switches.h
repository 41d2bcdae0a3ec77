#pragma once

#include "compiler/integrate/root_finder.h"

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
  // 1 for each time switch and then each state switch whose mode is out of date, in the problem's order.
  std::vector<Real> changes() const;

  bool watches_state() const { return root_finder_.has_value(); }
  bool reads_time() const;  // any state switch
  RootFinder::Crossing first_crossing(const DenseOutput& dense) const;

 private:
  Vec time_values(Real time) const;
  Vec state_values() const;

  Run& run_;
  std::vector<derive::Switch> state_switches_;  // the floors last
  VecVar time_modes_;
  VecVar state_modes_;
  std::optional<Formula> in_time_;
  std::optional<RootFinder> root_finder_;
};

}  // namespace odec::integrate
