#include "compiler/integrate/events/events.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

std::vector<Expr> levels_of(const std::vector<derive::Event>& events) {
  std::vector<Expr> levels(events.size());
  std::ranges::transform(events, levels.begin(), &derive::Event::level);
  return levels;
}

}  // namespace

Events::Events(Run& run)
    : run_(run),
      events_(run.problem.events),
      keeps_log_(run.options.has(Feature::event_log) &&
                 std::ranges::any_of(events_, [](const auto& e) { return e.log_number >= 0; })),
      levels_(run.environment, levels_of(events_), {{run.problem.symbols()}, 1, Type::f64}),
      logged_(run.integer(0)) {
  for (const derive::Event& event : events_)
    triggers_.push_back(
        {Assigner(run, event.assignments), Var(run.time(0)), Var(run.time(0)), Var(run.time(0))});
}

void Events::start() {
  for (size_t i = 0; i < events_.size(); ++i) {
    const Expr before = events_[i].level_before_start;
    triggers_[i].level = before ? run_.environment.constant(before, Type::f64) : run_.time(INFINITY);
    triggers_[i].due = 0;
    triggers_[i].last_fired = -INFINITY;
  }
  logged_ = 0;
}

void Events::notice() {
  const Vec levels = levels_(run_.t, run_.y.get());
  for (size_t i = 0; i < events_.size(); ++i) {
    Trigger& trigger = triggers_[i];
    trigger.due = trigger.due + max(levels[i] - trigger.level, 0);
    trigger.level = levels[i];
  }
}

Bool Events::is_any_due() const {
  Bool any = boolean(run_.builder, false);
  for (const Trigger& trigger : triggers_) any = any || trigger.due > 0;
  return any;
}

Events::Outcome Events::fire_first(const std::function<void(size_t)>& on_fire) {
  // Times are resolved to 2^-52, so this leaves a pile-up room to be seen before it gets lost.
  constexpr double a_moment = 0x1p-36;
  const Bool no = boolean(run_.builder, false);
  Var<Bool> has_fired(no), stops(no), piles_up(no);
  Var<Int> log_number(run_.integer(-1));
  for (size_t i = 0; i < events_.size(); ++i) {
    const derive::Event& event = events_[i];
    Trigger& trigger = triggers_[i];
    if_(!has_fired && trigger.due > 0, [&] {
      trigger.assignments.assign();
      if (event.has_condition && !event.assignments.empty()) {
        const Real pause = run_.t - trigger.last_fired;
        piles_up = pause > 0 && pause <= a_moment * abs(run_.t);
        trigger.last_fired = run_.t;
      }
      trigger.due = trigger.due - 1;
      has_fired = true;
      stops = event.stops;
      log_number = event.log_number;
      on_fire(i);
    });
  }
  if (keeps_log_)
    if_(log_number >= 0 && run_.t + slack_at(run_.t) >= run_.origin(), [&] { log(log_number); });
  return {stops, piles_up};
}

void Events::log(Int number) {
  if_(to_i64(logged_) < run_.arguments[&SolveArguments::event_capacity], [&] {
    std::vector<size_t> states;
    for (const Expr symbol : run_.problem.states) states.push_back(run_.problem.index_of(symbol));
    const Pointer<Real> log = run_.arguments.pointer<Real>(&SolveArguments::event_log, Type::f64);
    const size_t width = 2 + states.size();
    run_.store(log, logged_, width, 0, Vec(run_.builder, Type::f64, {to_real(Type::f64, number), run_.t}));
    run_.store(log, logged_, width, 2, run_.y.get().only(states));
  });
  logged_ = logged_ + 1;
}

void Events::finish() const {
  if (!keeps_log_) return;
  const Pointer<Int> counts = run_.arguments.pointer<Int>(&SolveArguments::event_counts, Type::i32);
  if_(!counts.is_null(), [&] { counts.store(run_.index, logged_); });
}

}  // namespace odec::integrate
