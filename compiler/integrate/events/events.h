#pragma once

#include <deque>

#include "compiler/integrate/events/assigner.h"
#include "compiler/integrate/events/event_family.h"
#include "compiler/integrate/events/firing_queue.h"
#include "compiler/integrate/events/jumping_equality.h"
#include "compiler/integrate/events/timetable.h"

namespace odec::integrate {

// Fires a problem's events, and keeps their log.
class Events {
 public:
  // Records code for the firing of an event.
  using OnFire = std::function<void(Int event, bool assigns)>;

  explicit Events(Run& run);

  void start();
  // At a restart, while the modes are still those of the last step.
  void read_before_switching();
  // Reads the levels. An event whose level has risen is triggered. It is due after its delay, and stays so
  // until it fires or is cancelled. `has_flowed` says that nothing but the passing of time has changed the
  // variables since the last reading.
  void read_levels(Bool has_flowed);
  Bool is_any_due() const;
  Bool is_at_listed_time() const { return timetable_ ? timetable_->is_due() : boolean(run_.builder, false); }
  // When the next delayed or listed event is due, or infinity.
  Real next_time() const;

  // Fires the one that is due and has the highest priority, or else is the first.
  void fire_first(const OnFire& on_fire);
  // Logs the last firing, once the constraints have caught up with it. Returns the status that it ends the
  // run with, or `going_on`.
  Int finish_firing(Int going_on);
  void finish() const;

 private:
  // Of an event that has a delay or captures.
  struct Waiting {
    Formula delay;
    Formula captures;
    FiringQueue queue;
  };
  struct EventState {
    size_t number;
    Assigner assignments;
    std::optional<Formula> loses_rebound;
    Var<Real> level;
    Var<Real> triggers;  // that have neither fired nor joined the queue
    Var<Real> last_fired;
    Var<Bool> was_allowed;  // by its guard
    std::optional<JumpingEquality> equality;
    std::optional<Waiting> waiting;
    size_t first_local = 0;  // in Discrete::event_locals
  };
  void enqueue(EventState& state);
  Bool has_failed() const;
  Bool is_due(const EventState& state) const;
  Real draw();
  Int choose_by_priority();
  void fire(EventState& state);
  void fire(EventFamily& family);
  void check_ending(const derive::Event& event, const std::function<Bool()>& is_zeno);
  Bool is_crowded(Real pause) const;
  void log(Int number);

  Run& run_;
  const std::vector<derive::Event>& events_;
  bool keeps_log_;
  std::deque<EventState> states_;  // of the events that are in no family
  std::optional<Formula> levels_;  // of those, and then their guards
  std::deque<EventFamily> families_;
  std::optional<Timetable> timetable_;
  std::vector<size_t> prioritised_;  // the places among the states of the events that have a priority
  std::optional<Formula> priorities_;
  Var<Int> draws_;  // how many random numbers the run has used
  Var<Int> logged_;
  Var<Int> to_log_;  // the number of the last firing, or -1
  Var<Int> ending_;  // a Status that it brings, or -1
};

}  // namespace odec::integrate
