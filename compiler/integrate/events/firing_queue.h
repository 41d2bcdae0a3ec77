#pragma once

#include "compiler/numerics/vec.h"

namespace odec::integrate {

using namespace numerics;

// The firings of one event that have been triggered and still wait, in the order of their times and else of
// their arrival. Each carries the values that it captured.
class FiringQueue {
 public:
  FiringQueue(Builder& builder, size_t capacity, Type real, size_t captures);

  // Of the first, or infinity.
  Real next_time() const { return next_time_; }
  Bool is_full() const { return count_ == times_.size(); }

  void clear();
  // There must be room.
  void push(Real time, const Vec& captured);
  // What the first captured, if there is one.
  Vec front() const;
  // Removes the first, and returns what it captured.
  Vec pop();

 private:
  void for_each_entry(size_t first, const std::function<void(Int)>& visit) const;

  size_t width_;
  LocalArray<Real> times_;
  LocalArray<Real> captured_;
  Var<Int> count_;
  Var<Real> next_time_;
};

}  // namespace odec::integrate
