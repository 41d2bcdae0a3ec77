// Many plain events in a row, as a loop declares them, with their bookkeeping in arrays. A firing computes
// the assignments of all of them and keeps its own, so the code is a few loops however many there are.
#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// How many of the events from the front form a family; 0 if they are too few, or assign too much.
size_t family_size(std::span<const derive::Event> events, const derive::Problem& problem);

class EventFamily {
 public:
  EventFamily(Run& run, size_t first, size_t count);

  size_t first() const { return first_; }
  size_t count() const { return events_.size(); }

  void start() const;
  // `levels` has those of all the problem's events.
  void read_levels(const LocalArray<Real>& levels) const;
  // The place in the family of the first that is due, or `count()`.
  Int first_due() const;

  struct Firing {
    Real pause;  // since its last one
    Bool loses_rebound;
    Int log_number;
  };
  Firing fire(Int member) const;

 private:
  Run& run_;
  size_t first_;
  std::span<const derive::Event> events_;
  std::vector<double> owners_, targets_;  // of each assignment
  Formula values_;
  Formula starting_levels_;
  std::optional<Formula> lost_rebounds_;
  VecVar levels_;
  VecVar triggers_;  // that have not fired
  VecVar last_fired_;
};

}  // namespace odec::integrate
