#pragma once

#include <deque>

#include "compiler/integrate/events/assigner.h"

namespace odec::integrate {

// Fires a problem's events, and keeps their log.
class Events {
 public:
  explicit Events(Run& run);

  void start();
  // Reads the levels. An event whose level has risen is due, and stays so until it fires.
  void notice();
  Bool is_any_due() const;

  struct Outcome {
    Bool stops;
    Bool piles_up;  // it fired a moment ago too, as a ball does that is coming to rest
  };
  // Fires the first that is due. `on_fire` records code for the firing of an event.
  Outcome fire_first(const std::function<void(size_t event)>& on_fire);
  void finish() const;

 private:
  struct Trigger {
    Assigner assignments;
    Var<Real> level;
    Var<Real> due;
    Var<Real> last_fired;
  };
  void log(Int number);

  Run& run_;
  const std::vector<derive::Event>& events_;
  bool keeps_log_;
  Formula levels_;
  std::deque<Trigger> triggers_;
  Var<Int> logged_;
};

}  // namespace odec::integrate
