#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// The entries of a tableau, chosen at run time. Short rows go on with zeros.
class StageWeights {
 public:
  StageWeights(Builder& builder, Type type, const Matrix& rows, size_t columns);
  Real operator()(Int row, Int column) const { return entries_[row * columns_ + column]; }

 private:
  size_t columns_;
  ConstantTable<Real> entries_;
};

// A vector for each stage of a step, in memory, so that the stages can be a loop; see Layout::rolls_stages.
// The vectors must be short enough to be unrolled.
class StoredStages {
 public:
  StoredStages(Builder& builder, Type type, size_t size, size_t stages);

  Real get(Int stage, size_t i) const;
  void set(Int stage, size_t i, Real value) const;
  void set(Int stage, const Vec& value) const;
  // A view.
  Vec operator[](size_t stage) const;

  // Two weighted sums of the stages before `end`, for which each is loaded once. Element i of the sums starts
  // at start(i) and goes to finish(i). That is done a few elements at a time, so that they stay in registers.
  using Pair = std::array<Real, 2>;
  void sum_twice(Int end, const std::function<Pair(Int stage)>& weights,
                 const std::function<Pair(size_t)>& start,
                 const std::function<void(size_t, Pair)>& finish) const;

 private:
  Builder* builder_;
  Type type_;
  size_t size_;
  // Each has a few elements of all the stages, so that shared memory can take as many as it has room for.
  std::vector<LocalArray<Real>> parts_;
};

// The time of a stage that is chosen at run time.
Real stage_time(const TimeStep& step, const Weights& c, Int stage);

}  // namespace odec::integrate
