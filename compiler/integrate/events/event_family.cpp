#include "compiler/integrate/events/event_family.h"

#include <algorithm>
#include <cmath>

#include "compiler/numerics/index_table.h"

namespace odec::integrate {
namespace {

using derive::Event;

constexpr size_t least_members = 24;
// Beyond this for each variable, computing all assignments would cost more than the steps between firings.
constexpr size_t most_assignments_per_variable = 64;

bool is_plain(const Event& event) {
  return !event.is_equality && !event.rests && !event.delay && !event.priority && !event.is_cancellable &&
         event.captures.empty() && event.draws.empty();
}

auto settings_of(const Event& event) {
  return std::tuple(event.stops, event.has_condition, event.assignments.empty(), event.log_number < 0);
}

std::vector<Expr> assigned_values(std::span<const Event> events) {
  std::vector<Expr> values;
  for (const Event& event : events)
    std::ranges::copy(values_of(event.assignments), std::back_inserter(values));
  return values;
}

std::vector<Expr> each_or(std::span<const Event> events, Expr Event::* member, double otherwise) {
  std::vector<Expr> values;
  for (const Event& event : events)
    values.push_back(event.*member ? event.*member : event.level.graph().constant(otherwise));
  return values;
}

}  // namespace

size_t family_size(std::span<const Event> events, const derive::Problem& problem) {
  size_t count = 0, assignments = 0;
  for (; count < events.size() && is_plain(events[count]) &&
         settings_of(events[count]) == settings_of(events[0]);
       ++count) {
    assignments += events[count].assignments.size();
    if (assignments > most_assignments_per_variable * problem.variables.size() + count) break;
  }
  return count < least_members ? 0 : count;
}

EventFamily::EventFamily(Run& run, size_t first, size_t count)
    : run_(run),
      first_(first),
      events_(std::span(run.problem.events).subspan(first, count)),
      values_(run.environment, assigned_values(events_),
              {.arguments = {run.problem.symbols()}, .rounding = symbolic::Rounding::as_written}),
      starting_levels_(run.environment, each_or(events_, &Event::level_before_start, INFINITY),
                       {.result = Type::f64}),
      levels_(run.builder, Type::f64, count),
      triggers_(run.builder, Type::f64, count),
      last_fired_(run.builder, Type::f64, count) {
  std::vector<Expr> assigned;
  for (size_t i = 0; i < count; ++i)
    for (const derive::Assignment& assignment : events_[i].assignments) {
      owners_.push_back(static_cast<double>(i));
      assigned.push_back(assignment.symbol);
    }
  std::ranges::copy(run.problem.indices_of(assigned), std::back_inserter(targets_));
  if (std::ranges::any_of(events_, [](const Event& event) { return bool(event.loses_rebound); }))
    lost_rebounds_.emplace(run.formula(each_or(events_, &Event::loses_rebound, 0), 1));
}

void EventFamily::start() const {
  levels_.set(starting_levels_(run_.t(), std::vector<Vec>{}));
  triggers_.fill(run_.time(0));
  last_fired_.fill(run_.time(-INFINITY));
}

void EventFamily::read_levels(const LocalArray<Real>& levels) const {
  each(run_.builder, count(), [&](Int i) {
    const Real level = levels[i + first_];
    triggers_.elements().set(i, triggers_.elements()[i] + max(level - levels_.elements()[i], 0));
    levels_.elements().set(i, level);
  });
}

Int EventFamily::first_due() const {
  return reduce(Op::min, count(), run_.integer(std::ssize(events_)), [&](Int so_far, Int i) {
    return select(triggers_.elements()[i] > 0, min(so_far, i), so_far);
  });
}

// An index must be the same in all lanes, so each loop looks at all members.
EventFamily::Firing EventFamily::fire(Int member) const {
  const auto own = [&](const Vec& values) {
    return reduce(Op::max, count(), real(run_.builder, values.type(), -INFINITY),
                  [&](Real so_far, Int i) { return select(i == member, values[i], so_far); });
  };
  const Real pause = run_.t() - own(last_fired_.get());
  each(run_.builder, count(), [&](Int i) {
    triggers_.elements().set(i, triggers_.elements()[i] - to_real(Type::f64, i == member));
    last_fired_.elements().set(i, select(i == member, run_.t(), last_fired_.elements()[i]));
  });

  if (!owners_.empty()) {
    const LocalArray<Real> values = values_(run_.t(), run_.y.get()).in_memory();
    for_(run_.builder, owners_.size(), [&](Int k) {
      if_(look_up_index(owners_, k) == member,
          [&] { run_.y.elements().set(look_up_index(targets_, k), values[k]); });
    });
  }
  const Bool loses_rebound =
      lost_rebounds_ ? own((*lost_rebounds_)(run_.t(), run_.y.get())) != 0 : boolean(run_.builder, false);
  const int first_number = events_.front().log_number;
  return {pause, loses_rebound, first_number < 0 ? run_.integer(-1) : member + first_number};
}

}  // namespace odec::integrate
