#include "compiler/integrate/events/events.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

// Each event's level, and then each one's guard.
std::vector<Expr> levels_and_guards(const std::vector<derive::Event>& events) {
  std::vector<Expr> levels(events.size());
  std::ranges::transform(events, levels.begin(), &derive::Event::level);
  for (const derive::Event& event : events)
    levels.push_back(event.guard ? event.guard : event.level.graph().constant(1));
  return levels;
}

}  // namespace

Events::Events(Run& run)
    : run_(run),
      events_(run.problem.events),
      keeps_log_(run.config.has(Feature::event_log) &&
                 std::ranges::any_of(events_, [](const auto& e) { return e.log_number >= 0; })),
      levels_(run.environment, levels_and_guards(events_),
              {.arguments = {run.problem.symbols()}, .result = Type::f64}),
      logged_(run.integer(0)),
      to_log_(run.integer(-1)),
      ending_(run.integer(-1)) {
  for (const derive::Event& event : events_) {
    std::optional<Formula> loses_rebound;
    if (event.loses_rebound) loses_rebound.emplace(run.formula(std::array{event.loses_rebound}, 1));
    states_.push_back({Assigner(run, event.assignments), std::move(loses_rebound), Var(run.time(0)),
                       Var(run.time(0)), Var(run.time(0)), Var(boolean(run.builder, true))});
    if (event.jumping_difference) states_.back().equality.emplace(run, event.jumping_difference);
  }
}

void Events::start() {
  for (size_t i = 0; i < events_.size(); ++i) {
    const Expr before = events_[i].level_before_start;
    states_[i].level = before ? run_.environment.constant(before, Type::f64) : run_.time(INFINITY);
    states_[i].due = 0;
    states_[i].last_fired = -INFINITY;
    states_[i].was_allowed = true;
    if (states_[i].equality) states_[i].equality->start();
  }
  logged_ = 0;
  to_log_ = -1;
  ending_ = -1;
}

void Events::read_before_switching() {
  for (EventState& state : states_)
    if (state.equality) state.equality->read_before_switching();
}

void Events::read_levels(Bool has_flowed) {
  const Vec levels = levels_(run_.t(), run_.y.get());
  for (size_t i = 0; i < events_.size(); ++i) {
    EventState& state = states_[i];
    const Real rise = levels[i] - state.level;
    const Bool meets_zero = state.equality
                                ? state.equality->is_met(state.level, levels[i], has_flowed)
                                : abs(state.level) == 1 && (levels[i] == 0 || (has_flowed && abs(rise) == 2));
    const Bool is_allowed = levels[events_.size() + i] != 0;
    // The sides may also rest on one another until the guard comes to hold.
    const Bool fires =
        events_[i].guard ? is_allowed && (meets_zero || (levels[i] == 0 && !state.was_allowed)) : meets_zero;
    state.was_allowed = is_allowed;
    state.due = state.due + (events_[i].is_equality ? to_real(Type::f64, fires) : max(rise, 0));
    state.level = levels[i];
  }
}

Bool Events::is_any_due() const {
  Bool any = boolean(run_.builder, false);
  for (const EventState& state : states_) any = any || state.due > 0;
  return any;
}

// It fired a moment ago too, or will in a moment, as a ball does that is coming to rest.
Bool Events::is_zeno(EventState& state) {
  // This leaves a pile-up room to be seen before the steps are too short to follow it.
  const Real moment = 16 * run_.clock.finest_step();
  const Real pause = run_.t() - state.last_fired;
  state.last_fired = run_.t();
  const Bool is_crowded = pause > 0 && pause <= moment;
  return state.loses_rebound ? is_crowded || (*state.loses_rebound)(run_.t(), run_.y.get())[0] != 0
                             : is_crowded;
}

void Events::fire_first(const std::function<void(size_t)>& on_fire) {
  Var<Bool> has_fired(boolean(run_.builder, false));
  for (size_t i = 0; i < events_.size(); ++i) {
    const derive::Event& event = events_[i];
    EventState& state = states_[i];
    if_(!has_fired && state.due > 0, [&] {
      state.assignments.assign();
      if (event.stops)
        ending_ = static_cast<int>(Status::stopped);
      else if (event.has_condition && !event.assignments.empty())
        ending_ = select(is_zeno(state), static_cast<int>(Status::too_many_events), ending_);
      state.due = state.due - 1;
      has_fired = true;
      to_log_ = event.log_number;
      on_fire(i);
    });
  }
}

Int Events::finish_firing(Int going_on) {
  if (events_.empty()) return going_on;
  if (keeps_log_)
    if_(to_log_ >= 0 && run_.t() + run_.clock.rounding_at(run_.t()) >= run_.clock.recording_start(),
        [&] { log(to_log_); });
  to_log_ = -1;
  return select(ending_ < 0, going_on, ending_);
}

void Events::log(Int number) {
  if_(to_i64(logged_) < run_.arguments[&SolveArguments::event_capacity], [&] {
    std::vector<size_t> states;
    states.reserve(run_.problem.states.size());
    for (const Expr symbol : run_.problem.states) states.push_back(run_.problem.index_of(symbol));
    const Pointer<Real> log = run_.arguments.pointer<Real>(&SolveArguments::event_log, Type::f64);
    const size_t width = 2 + states.size();
    run_.store(log, logged_, width, 0, Vec(run_.builder, Type::f64, {to_real(Type::f64, number), run_.t()}));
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
