// All lanes must use the same index into their arrays, so entries move as in an insertion sort, and the first
// is always in place 0.
#include "compiler/integrate/events/firing_queue.h"

#include <algorithm>
#include <cmath>

namespace odec::integrate {

FiringQueue::FiringQueue(Builder& builder, size_t capacity, Type real, size_t captures)
    : width_(captures),
      times_(builder, Type::f64, capacity),
      captured_(builder, real, std::max<size_t>(capacity * captures, 1)),
      count_(int32(builder, 0)),
      next_time_(kernel::real(builder, Type::f64, INFINITY)) {}

void FiringQueue::clear() {
  count_ = 0;
  next_time_ = INFINITY;
}

void FiringQueue::for_each_entry(size_t first, const std::function<void(Int)>& visit) const {
  Builder& builder = times_.builder();
  if (first + 1 == times_.size()) {
    if_(count_ > first, [&] { visit(int32(builder, first)); });
  } else if (first < times_.size()) {
    for_(int32(builder, first), int32(builder, times_.size()),
         [&](Int place) { if_(place < count_, [&] { visit(place); }); });
  }
}

void FiringQueue::push(Real time, const Vec& captured) {
  Builder& builder = times_.builder();
  Var<Real> carried_time(time);
  const VecVar carried(captured);
  Var<Bool> is_placed(boolean(builder, false));
  count_ = count_ + 1;
  for_each_entry(0, [&](Int place) {
    is_placed = is_placed || place == count_ - 1 || time < times_[place];
    if_(is_placed, [&] {
      const Real displaced_time = times_[place];
      times_.set(place, carried_time);
      carried_time = displaced_time;
      each(builder, width_, [&](Int i) {
        const Real displaced = captured_[place * width_ + i];
        captured_.set(place * width_ + i, carried.elements()[i]);
        carried.elements().set(i, displaced);
      });
    });
  });
  next_time_ = min(next_time_, time);
}

Vec FiringQueue::front() const {
  return generate(times_.builder(), captured_.type(), width_, [&](Int i) { return captured_[i]; });
}

Vec FiringQueue::pop() {
  Builder& builder = times_.builder();
  const Vec first = front();
  for_each_entry(1, [&](Int place) {
    times_.set(place - 1, times_[place]);
    each(builder, width_,
         [&](Int i) { captured_.set((place - 1) * width_ + i, captured_[place * width_ + i]); });
  });
  count_ = count_ - 1;
  next_time_ = select(count_ > 0, times_[0], INFINITY);
  return first;
}

}  // namespace odec::integrate
