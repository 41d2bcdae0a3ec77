#include "compiler/integrate/events/event_family.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {
namespace {

using derive::Event;

constexpr size_t least_members = 24;

bool is_plain(const Event& event) {
  return !event.is_equality && !event.rests && !event.delay && !event.priority && !event.is_cancellable &&
         event.captures.empty() && event.draws.empty();
}

auto settings_of(const Event& event) {
  return std::tuple(event.stops, event.has_condition, event.assignments.empty(), event.log_number < 0,
                    event.times.empty());
}

std::vector<Expr> each_or(std::span<const Event> events, Expr Event::* member, double otherwise) {
  std::vector<Expr> values;
  for (const Event& event : events)
    values.push_back(event.*member ? event.*member : event.level.graph().constant(otherwise));
  return values;
}

}  // namespace

size_t family_size(std::span<const Event> events) {
  const auto is_apart = [&](const Event& event) {
    return !is_plain(event) || settings_of(event) != settings_of(events.front());
  };
  const size_t count = std::ranges::find_if(events, is_apart) - events.begin();
  return count < least_members ? 0 : count;
}

EventFamily::EventFamily(Run& run, size_t first, size_t count)
    : run_(run),
      first_(first),
      events_(std::span(run.problem.events).subspan(first, count)),
      assigner_(run, events_),
      levels_(run.builder, Type::f64, count),
      triggers_(run.builder, Type::f64, count),
      last_fired_(run.builder, Type::f64, count),
      due_(run.builder, count) {
  if (is_listed()) return;
  present_levels_.emplace(run.environment, each_or(events_, &Event::level, 0),
                          Formula::Signature{.arguments = {run.problem.symbols()}, .result = Type::f64});
  starting_levels_ = run.environment.table(each_or(events_, &Event::level_before_start, INFINITY));
  if (std::ranges::any_of(events_, [](const Event& event) { return bool(event.loses_rebound); }))
    lost_rebounds_.emplace(run.formula(each_or(events_, &Event::loses_rebound, 0), 1));
}

void EventFamily::start() {
  if (!is_listed()) levels_.set(levels_.get().map(starting_levels_));
  triggers_.fill(run_.time(0));
  last_fired_.fill(run_.time(-INFINITY));
  due_.clear();
}

void EventFamily::trigger(Int member, Real times) {
  const Real before = triggers_.elements()[member];
  if_(before == 0, [&] { due_.push(to_real(Type::f64, member), member); });
  triggers_.elements().set(member, before + times);
}

void EventFamily::note_listed_time(Int event) {
  if (is_listed())
    if_(event >= first_ && event < first_ + count(), [&] { trigger(event - first_, run_.time(1)); });
}

// Few levels rise at once, so each is searched for by a loop that vectors or a team can share.
void EventFamily::read_levels() {
  if (is_listed()) return;
  const LocalArray<Real> now = (*present_levels_)(run_.t(), run_.y.get()).in_memory();
  const LocalArray<Real>& before = levels_.elements();
  Var<Int> risen(run_.integer(0));
  while_(
      run_.builder,
      [&] {
        risen = reduce(Op::min, count(), run_.integer(std::ssize(events_)),
                       [&](Int so_far, Int i) { return select(now[i] > before[i], min(so_far, i), so_far); });
        return risen < count();
      },
      [&] {
        const Int member = risen;
        trigger(member, now[member] - before[member]);
        before.set(member, now[member]);
      });
  levels_.set(Vec(now));
}

EventFamily::Firing EventFamily::fire_first() {
  const Int member = first_due();
  const Real pause = run_.t() - last_fired_.elements()[member],
             left = max(triggers_.elements()[member] - 1, 0);
  last_fired_.elements().set(member, run_.t());
  triggers_.elements().set(member, left);
  if_(left == 0, [&] { due_.pop(); });
  assigner_.assign(member);
  const Bool loses_rebound = lost_rebounds_
                                 ? (*lost_rebounds_)(run_.t(), run_.y.get()).in_memory()[member] != 0
                                 : boolean(run_.builder, false);
  const int first_number = events_.front().log_number;
  return {pause, loses_rebound, first_number < 0 ? run_.integer(-1) : member + first_number};
}

}  // namespace odec::integrate
