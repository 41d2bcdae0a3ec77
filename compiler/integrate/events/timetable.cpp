#include "compiler/integrate/events/timetable.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {

Timetable::Timetable(Run& run) : run_(run), cursor_(run.integer(0)), next_time_(run.time(INFINITY)) {
  // The last entry is never due, so the table is never empty.
  std::vector<std::pair<Expr, size_t>> entries;
  for (size_t event = 0; event < run.problem.events.size(); ++event)
    for (const Expr time : run.problem.events[event].times) entries.emplace_back(time, event);
  entries.emplace_back(run.problem.graph->constant(INFINITY), 0);

  const auto number = [](const auto& entry) { return entry.first.constant().value_or(NAN); };
  if (std::ranges::any_of(entries, [](double time) { return std::isnan(time); }, number))
    upcoming_.emplace(run.builder, entries.size());
  else
    std::ranges::stable_sort(entries, {}, number);
  std::vector<Expr> times;
  for (const auto& [time, event] : entries) {
    times.push_back(time);
    events_.push_back(event);
  }
  times_ = run.environment.table(times);
}

void Timetable::start() {
  cursor_ = 0;
  if (upcoming_) {
    upcoming_->clear();
    for_(run_.builder, events_.size(), [&](Int i) { upcoming_->push(times_(i), i); });
  }
  read_next_time();
  // A time that is on the start, but for rounding, is not past.
  const Real start = run_.clock.start();
  while_(run_.builder, [&] { return next_time_ < start - run_.clock.rounding_at(start); }, [&] { pass(); });
}

void Timetable::read_next_time() { next_time_ = upcoming_ ? upcoming_->first_key() : times_(cursor_); }

// Returns the event.
Int Timetable::pass() {
  const Int entry = upcoming_ ? upcoming_->first_item() : cursor_.get();
  if (upcoming_)
    upcoming_->pop();
  else
    cursor_ = entry + 1;
  read_next_time();
  return ConstantTable<Int>(run_.builder, Type::i32, events_)[entry];
}

void Timetable::pass_due(const std::function<void(Int)>& trigger) {
  while_(run_.builder, [&] { return is_due() && next_time_ < INFINITY; }, [&] { trigger(pass()); });
}

}  // namespace odec::integrate
