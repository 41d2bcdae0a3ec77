#include "compiler/integrate/reverse/tape.h"

#include <algorithm>

#include "compiler/support/errors.h"

namespace odec::integrate {
namespace {

// A run that outgrows the tape is solved again piece by piece, which costs about one more solve.
constexpr size_t least_steps = 64, most_steps = 8192;
constexpr size_t times_in_entry = 4;

// Its start, the two sides of a jump, and each event twice or one event often.
size_t most_entries_at_once(const derive::Problem& problem) {
  constexpr size_t repeated_firings = 16;
  const size_t events = problem.events.size();
  return 3 + (events == 0 ? 0 : 2 * events + repeated_firings);
}

bool is_only_for_jumps(Discrete group) {
  return group == Discrete::shifts || group == Discrete::slopes || group == Discrete::event_locals;
}

}  // namespace

size_t Tape::degree_of(const Method& method) { return std::max<size_t>(method.dense_degree(), 1); }

size_t Tape::choose_capacity() const {
  size_t values = times_in_entry + (degree_ + 1) * run_.problem.variables.size();
  for (size_t i = 0; i < derive::discrete_groups; ++i)
    values += run_.discrete(static_cast<Discrete>(i)).elements().size();
  const size_t steps = run_.config.layout.tape_bytes / (values * size_in_bytes(run_.config.real));
  return most_at_once_ + std::clamp(steps, least_steps, most_steps);
}

Tape::Tape(Run& run)
    : run_(run),
      degree_(degree_of(run.config.method)),
      most_at_once_(most_entries_at_once(run.problem)),
      capacity_(choose_capacity()),
      kinds_(run.builder, Type::i32, capacity_),
      times_(run.builder, Type::f64, times_in_entry, capacity_),
      coefficients_(run.builder, run.config.real, run.problem.variables.size(), capacity_ * (degree_ + 1)),
      size_(run.integer(0), Sharing::uniform),
      written_(run.integer(0)),
      last_kind_(run.integer(empty)),
      samples_from_(run.builder, Type::f64, 1),
      has_overflowed_(boolean(run.builder, false)) {
  for (size_t i = 0; i < derive::discrete_groups; ++i) {
    const auto which = static_cast<Discrete>(i);
    if (const LocalArray<Real>& values = run.discrete(which).elements(); values.size() > 0)
      groups_.push_back({which, VecStack(run.builder, values.type(), values.size(), capacity_)});
  }
}

void Tape::advance() {
  while_(
      run_.builder, [&] { return any_lane(written_ > 0); },
      [&] {
        if_(written_ <= 1, [&] { kinds_.set(size_, select(written_ == 1, last_kind_, +empty)); });
        written_ = max(written_ - 1, 0);
        size_ = size_ + 1;
      });
}

void Tape::write(Int entry, const Times& times, const Vec& y, bool is_step) const {
  times_.set(entry,
             Vec(run_.builder, Type::f64, {times.start, times.length, times.theta_end, times.samples_from}));
  coefficients_.set(entry * (degree_ + 1), y);
  for (const auto& [which, values] : groups_)
    if (!is_step || !is_only_for_jumps(which)) values.set(entry, run_.discrete(which).get());
}

void Tape::write_instant(Int entry) const {
  write(entry, {run_.t(), run_.time(0), run_.time(0), samples_from_[0]}, run_.y.get(), false);
}

Tape::Times Tape::times(Int entry) const {
  const Vec times = times_[entry];
  return {times[0], times[1], times[2], times[3]};
}

void Tape::restore_discrete(Int entry, const Run& to, bool is_step) const {
  for (const auto& [which, values] : groups_)
    if (!is_step || !is_only_for_jumps(which)) to.discrete(which).set(values[entry]);
}

// An index must be the same in all lanes, so each place is offered to those whose turn it is.
void Tape::append(Kind kind) {
  has_overflowed_ = has_overflowed_ || written_ == most_at_once_;
  for_(run_.builder, most_at_once_, [&](Int place) {
    if_(written_ == place + 1, [&] { kinds_.set(size_ + place, last_kind_); });
    if_(written_ == place, [&] { write_instant(size_ + place); });
  });
  written_ = min(written_ + 1, most_at_once_);
  last_kind_ = +kind;
}

void Tape::start() {
  samples_from_.set(0, run_.time(-INFINITY));
  has_overflowed_ = false;
  append(at_start);
}

void Tape::note_event(Int event) { last_kind_ = event + +first_event; }

void Tape::note_end() {
  write_instant(size_);
  written_ = 1;
  last_kind_ = +at_end;
}

void Tape::observe(const AcceptedStep& accepted) {
  const DenseOutput& dense = accepted.dense;
  ensure(dense.coefficients.size() <= degree_ + 1, "a dense output of a higher degree than its method's");
  write(size_, {dense.start, to_f64(dense.length), to_f64(accepted.theta_end), samples_from_[0]},
        dense.coefficients[0], true);
  for (size_t k = 1; k <= degree_; ++k)
    coefficients_.set(size_ * (degree_ + 1) + k,
                      k < dense.coefficients.size() ? dense.coefficients[k] : run_.zeros());
  samples_from_.set(0, max(samples_from_[0], accepted.samples_until));
  written_ = 1;
  last_kind_ = select(run_.clock.elapsed() <= run_.clock.rounding_at(run_.t()),
                      run_.integer(step_after_restart), +step);
}

}  // namespace odec::integrate
