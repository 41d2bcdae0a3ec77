#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// Vectors of one length in one array, picked by a number that is the same in all lanes.
class VecStack {
 public:
  VecStack(Builder& builder, Type type, size_t size, size_t count)
      : size_(size), array_(builder, type, size * count) {}

  // A view.
  Vec operator[](Int number) const {
    return {array_.builder(), array_.type(), size_,
            [array = array_, first = number * size_](Int i) { return array[first + i]; }};
  }
  void set(Int number, Int i, Real value) const { array_.set(number * size_ + i, value); }
  void set(Int number, const Vec& value) const {
    each(array_.builder(), size_, [&](Int i) { set(number, i, value[i]); });
  }

 private:
  size_t size_;
  LocalArray<Real> array_;
};

}  // namespace odec::numerics
