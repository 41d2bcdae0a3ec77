#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// A vector for each stage of a step, in one array, so that the stages can be a loop; see
// Layout::rolls_stages.
class StoredStages {
 public:
  StoredStages(Builder& builder, Type type, size_t size, size_t stages)
      : size_(size), stages_(stages), array_(builder, type, size * stages) {}

  void set(Int stage, const Vec& value) const;
  // A view.
  Vec operator[](size_t stage) const;
  // The sum of rows[stage][j] times vector j, over the stages before this one.
  Vec sum_before(Int stage, const Matrix& rows) const;

 private:
  size_t size_;
  size_t stages_;
  LocalArray<Real> array_;
};

// The time of a stage that is chosen at run time.
Real stage_time(const TimeStep& step, const Weights& c, Int stage);

}  // namespace odec::integrate
