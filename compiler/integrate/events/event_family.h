// Many plain events in a row, as a loop declares them, with their bookkeeping in arrays. The code is the same
// however many there are, and only reading their levels takes time for each.
#pragma once

#include "compiler/integrate/events/family_assigner.h"
#include "compiler/integrate/events/min_heap.h"

namespace odec::integrate {

// How many of the events from the front form a family; 0 if they are too few.
size_t family_size(std::span<const derive::Event> events);

class EventFamily {
 public:
  EventFamily(Run& run, size_t first, size_t count);

  size_t first() const { return first_; }
  size_t count() const { return events_.size(); }

  void start();
  void read_levels();
  // Triggers the problem's event of this number, if it is a member with listed times.
  void note_listed_time(Int event);
  Bool is_any_due() const { return !due_.is_empty(); }
  // Its place in the family.
  Int first_due() const { return due_.first_item(); }

  struct Firing {
    Real pause;  // since its last one
    Bool loses_rebound;
    Int log_number;
  };
  Firing fire_first();

 private:
  bool is_listed() const { return !events_.front().times.empty(); }
  void trigger(Int member, Real times);

  Run& run_;
  size_t first_;
  std::span<const derive::Event> events_;
  FamilyAssigner assigner_;
  std::optional<Formula> present_levels_;
  Environment::Table starting_levels_;
  std::optional<Formula> lost_rebounds_;
  VecVar levels_;
  VecVar triggers_;  // that have not fired
  VecVar last_fired_;
  MinHeap due_;  // the members that have triggers
};

}  // namespace odec::integrate
