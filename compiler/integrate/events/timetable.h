#pragma once

#include "compiler/integrate/events/min_heap.h"
#include "compiler/integrate/run.h"

namespace odec::integrate {

// The listed times of all of a problem's events, in order; see derive/listed_times.h. Numbers are sorted by
// the compiler, and a run has only a cursor. Times that depend on its values go through a heap.
class Timetable {
 public:
  explicit Timetable(Run& run);

  void start();
  // Or infinity.
  Real next_time() const { return next_time_; }
  Bool is_due() const { return next_time_ <= run_.t() + run_.clock.rounding_at(run_.t()); }
  // Passes the times that are due, and tells `trigger` the event of each.
  void pass_due(const std::function<void(Int event)>& trigger);

 private:
  Int pass();
  void read_next_time();

  Run& run_;
  std::vector<size_t> events_;  // of each time
  Environment::Table times_;
  std::optional<MinHeap> upcoming_;
  Var<Int> cursor_;
  Var<Real> next_time_;
};

}  // namespace odec::integrate
