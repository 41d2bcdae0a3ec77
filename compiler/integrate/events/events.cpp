#include "compiler/integrate/events/events.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

// How many firings of one event can wait at once. The queues of a large family share a lane's memory.
size_t queue_capacity(const derive::Event& event, const std::vector<derive::Event>& all) {
  constexpr size_t least = 16, most = 256, in_all = 4096;
  if (event.is_cancellable) return 1;
  if (!event.delay) return least;
  const size_t delayed = std::ranges::count_if(all, [](const auto& e) { return bool(e.delay); });
  return std::clamp(in_all / delayed, least, most);
}

}  // namespace

Events::Events(Run& run)
    : run_(run),
      events_(run.problem.events),
      keeps_log_(run.config.has(Feature::event_log) &&
                 std::ranges::any_of(events_, [](const auto& e) { return e.log_number >= 0; })),
      draws_(int64(run.builder, 0)),
      logged_(run.integer(0)),
      to_log_(run.integer(-1)),
      ending_(run.integer(-1)) {
  const Formula::Signature in_f64{.arguments = {run.problem.symbols()}, .result = Type::f64};
  std::vector<Expr> levels, guards, priorities;
  size_t locals = 0;
  for (size_t number = 0; number < events_.size(); ++number) {
    if (const size_t count = family_size(std::span(events_).subspan(number)); count > 0) {
      families_.emplace_back(run, number, count);
      number += count - 1;
      continue;
    }
    const derive::Event& event = events_[number];
    levels.push_back(event.level);
    guards.push_back(event.guard ? event.guard : event.level.graph().constant(1));
    if (event.priority) {
      prioritised_.push_back(states_.size());
      priorities.push_back(event.priority);
    }
    std::optional<Formula> loses_rebound;
    if (event.loses_rebound) loses_rebound.emplace(run.formula(std::array{event.loses_rebound}, 1));
    states_.push_back({number, Assigner(run, event.assignments), std::move(loses_rebound), Var(run.time(0)),
                       Var(run.time(0)), Var(run.time(0)), Var(boolean(run.builder, true))});
    EventState& state = states_.back();
    if (event.jumping_difference) state.equality.emplace(run, event.jumping_difference);
    state.first_local = std::exchange(locals, locals + event.captures.size() + event.draws.size());
    if (!event.delay && event.captures.empty()) continue;
    state.waiting.emplace(
        Formula(run.environment, std::array{event.delay ? event.delay : event.level.graph().constant(0)},
                in_f64),
        Formula(run.environment, derive::values_of(event.captures),
                {.arguments = {run.problem.symbols()}, .rounding = symbolic::Rounding::as_written}),
        FiringQueue(run.builder, queue_capacity(event, events_), run.config.real, event.captures.size()));
  }
  levels.append_range(guards);
  levels_.emplace(run.environment, levels, in_f64);
  if (run.problem.has_listed_times()) timetable_.emplace(run);
  if (!priorities.empty()) priorities_.emplace(run.environment, priorities, in_f64);
}

void Events::start() {
  for (EventState& state : states_) {
    const Expr before = events_[state.number].level_before_start;
    state.level = before ? run_.environment.constant(before, Type::f64) : run_.time(INFINITY);
    state.triggers = 0;
    state.last_fired = -INFINITY;
    state.was_allowed = true;
    if (state.equality) state.equality->start();
    if (state.waiting) state.waiting->queue.clear();
  }
  for (EventFamily& family : families_) family.start();
  if (timetable_) timetable_->start();
  run_.discrete(Discrete::event_locals).fill(run_.number(0));
  draws_ = 0;
  logged_ = 0;
  to_log_ = -1;
  ending_ = -1;
}

void Events::read_before_switching() {
  for (EventState& state : states_)
    if (state.equality) state.equality->read_before_switching();
  if (run_.problem.saltation.shifts.empty()) return;
  // The saltation reads how far a firing moves from its captures, which are 0 unless it is due.
  const LocalArray<Real>& locals = run_.discrete(Discrete::event_locals).elements();
  for (const EventState& state : states_) {
    if (!events_[state.number].delay) continue;
    const Vec captured = state.waiting->queue.front();
    const Bool fires = is_due(state);
    each(run_.builder, captured.size(),
         [&](Int i) { locals.set(i + state.first_local, select(fires, captured[i], 0)); });
  }
}

void Events::read_levels(Bool has_flowed) {
  if (timetable_)
    timetable_->pass_due([&](Int event) {
      for (EventFamily& family : families_) family.note_listed_time(event);
      for (EventState& state : states_)
        if (!events_[state.number].times.empty())
          state.triggers = state.triggers + to_real(Type::f64, event == state.number);
    });
  for (EventFamily& family : families_) family.read_levels();
  const Vec levels = (*levels_)(run_.t(), run_.y.get());
  for (size_t i = 0; i < states_.size(); ++i) {
    EventState& state = states_[i];
    const derive::Event& event = events_[state.number];
    const Real rise = levels[i] - state.level;
    const Bool meets_zero = state.equality
                                ? state.equality->is_met(state.level, levels[i], has_flowed)
                                : abs(state.level) == 1 && (levels[i] == 0 || (has_flowed && abs(rise) == 2));
    const Bool is_allowed = levels[states_.size() + i] != 0;
    // The sides may also rest on one another until the guard comes to hold.
    const Bool fires =
        event.guard ? is_allowed && (meets_zero || (levels[i] == 0 && !state.was_allowed)) : meets_zero;
    state.was_allowed = is_allowed;
    state.triggers = state.triggers + (event.is_equality ? to_real(Type::f64, fires) : max(rise, 0));
    state.level = levels[i];
    if (event.is_cancellable) {
      if_(levels[i] == 0, [&] {
        state.triggers = 0;
        if (state.waiting) state.waiting->queue.clear();
      });
    }
    if (state.waiting) enqueue(state);
  }
}

void Events::enqueue(EventState& state) {
  auto& [delay_of, captures, queue] = *state.waiting;
  while_(
      run_.builder, [&] { return state.triggers > 0 && ending_ < 0; },
      [&] {
        const Real delay = delay_of(run_.t(), run_.y.get())[0];
        ending_ = select(queue.is_full(), static_cast<int>(Status::too_many_events), ending_);
        ending_ = select(delay >= 0, ending_, static_cast<int>(Status::bad_input));
        if_(ending_ < 0 && is_finite(delay),
            [&] { queue.push(run_.t() + delay, captures(run_.t(), run_.y.get())); });
        state.triggers = state.triggers - 1;
      });
}

// Whether the last reading met a full queue or a wrong delay.
Bool Events::has_failed() const {
  const bool can_fail = std::ranges::any_of(states_, [](const auto& s) { return s.waiting.has_value(); });
  return can_fail ? ending_ >= 0 : boolean(run_.builder, false);
}

Bool Events::is_due(const EventState& state) const {
  return state.waiting ? state.waiting->queue.next_time() <= run_.t() + run_.clock.rounding_at(run_.t())
                       : state.triggers > 0;
}

Real Events::next_time() const {
  Real next = timetable_ ? timetable_->next_time() : run_.time(INFINITY);
  for (const EventState& state : states_)
    if (events_[state.number].delay) next = min(next, state.waiting->queue.next_time());
  return next;
}

Bool Events::is_any_due() const {
  Bool any = has_failed();
  for (const EventState& state : states_) any = any || is_due(state);
  for (const EventFamily& family : families_) any = any || family.is_any_due();
  return any;
}

Bool Events::is_crowded(Real pause) const {
  // This leaves a pile-up room to be seen before the steps are too short to follow it.
  return pause > 0 && pause <= 16 * run_.clock.finest_step();
}

// `is_zeno` tells whether it fired a moment ago too, or will in a moment, as a ball does that is coming to
// rest.
void Events::check_ending(const derive::Event& event, const std::function<Bool()>& is_zeno) {
  if (event.stops)
    ending_ = static_cast<int>(Status::stopped);
  else if (event.has_condition && !event.delay && !event.rests && !event.assignments.empty())
    ending_ = select(is_zeno(), static_cast<int>(Status::too_many_events), ending_);
}

// Noise counts its blocks up from 0 and --sample its dimensions down from -1, so these count up from the
// least integer. In f32 the number must not round to 1.
Real Events::draw() {
  const Int run = run_.number_in_batch();
  const Int bits = philox(run_.arguments[&SolveArguments::seed], run, draws_ | INT64_MIN)[0];
  draws_ = draws_ + 1;
  return min(open_unit_interval(bits >> 12), 1 - epsilon(run_.config.real) / 2);
}

// The number of the due event with the highest priority, or -1. Of equals, each is as likely as another.
Int Events::choose_by_priority() {
  if (!priorities_) return run_.integer(-1);
  const Vec priorities = (*priorities_)(run_.t(), run_.y.get());
  const auto is_prioritised_due = [&](size_t k) { return is_due(states_[prioritised_[k]]); };
  Real highest = run_.time(-INFINITY);
  for (size_t k = 0; k < prioritised_.size(); ++k)
    highest = select(is_prioritised_due(k), max(highest, priorities[k]), highest);
  std::vector<Int> ties_so_far{run_.integer(0)};
  for (size_t k = 0; k < prioritised_.size(); ++k)
    ties_so_far.push_back(ties_so_far.back() +
                          to_int(Type::i32, is_prioritised_due(k) && priorities[k] == highest));
  const Int ties = ties_so_far.back();
  Var<Int> pick(run_.integer(0));
  if (prioritised_.size() > 1)
    if_(ties > 1, [&] { pick = to_int(Type::i32, draw() * to_real(Type::f64, ties)); });
  Int chosen = run_.integer(-1);
  for (size_t k = prioritised_.size(); k-- > 0;)
    chosen = select(ties_so_far[k + 1] > pick, states_[prioritised_[k]].number, chosen);
  return chosen;
}

void Events::fire(EventState& state) {
  const derive::Event& event = events_[state.number];
  const LocalArray<Real>& locals = run_.discrete(Discrete::event_locals).elements();
  if (state.waiting) {
    const Vec captured = state.waiting->queue.pop();
    each(run_.builder, captured.size(), [&](Int i) { locals.set(i + state.first_local, captured[i]); });
  } else {
    state.triggers = state.triggers - 1;
  }
  if (!event.draws.empty())
    for_(run_.builder, event.draws.size(), [&](Int i) {
      locals.set(i + (state.first_local + event.captures.size()), run_.to_working(draw()));
    });
  state.assignments.assign();
  check_ending(event, [&] {
    const Bool is_too_soon = is_crowded(run_.t() - state.last_fired);
    state.last_fired = run_.t();
    return state.loses_rebound ? is_too_soon || (*state.loses_rebound)(run_.t(), run_.y.get())[0] != 0
                               : is_too_soon;
  });
  to_log_ = event.log_number;
}

void Events::fire(EventFamily& family) {
  const EventFamily::Firing firing = family.fire_first();
  check_ending(events_[family.first()], [&] { return is_crowded(firing.pause) || firing.loses_rebound; });
  to_log_ = firing.log_number;
}

void Events::fire_first(const OnFire& on_fire) {
  const Int chosen = choose_by_priority();
  Var<Bool> is_done(has_failed());
  const auto take_turn = [&](size_t i, Bool is_due, Int member, const Body& fire) {
    const derive::Event& event = events_[i];
    // What only counts for a summary comes first in the list, and goes ahead of all priorities.
    const bool only_counts = event.assignments.empty() && !event.stops && event.log_number < 0;
    const Bool has_turn =
        !priorities_ || only_counts ? boolean(run_.builder, true) : chosen < 0 || chosen == i;
    if_(!is_done && has_turn && is_due, [&] {
      fire();
      is_done = true;
      on_fire(member + i, !event.assignments.empty());
    });
  };
  auto state = states_.begin();
  const auto take_turns_before = [&](size_t end) {
    for (; state != states_.end() && state->number < end; ++state)
      take_turn(state->number, is_due(*state), run_.integer(0), [&] { fire(*state); });
  };
  for (EventFamily& family : families_) {
    take_turns_before(family.first());
    take_turn(family.first(), family.is_any_due(), family.first_due(), [&] { fire(family); });
  }
  take_turns_before(events_.size());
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
    const std::vector<size_t> states = run_.problem.indices_of(run_.problem.states);
    const Pointer<Real> log = run_.arguments.pointer<Real>(&SolveArguments::event_log, Type::f64);
    const size_t width = 2 + states.size();
    run_.store(log, logged_, width, 0,
               Vec(run_.builder, Type::f64, {to_real(Type::f64, number), run_.reported(run_.t())}));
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
