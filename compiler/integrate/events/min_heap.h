#pragma once

#include "compiler/numerics/vec.h"

namespace odec::integrate {

using namespace numerics;

// A lane's priority queue of integers by f64 keys, as a binary heap.
class MinHeap {
 public:
  MinHeap(Builder& builder, size_t capacity);

  Bool is_empty() const { return size_ == 0; }
  // The least key, or infinity.
  Real first_key() const;
  // The item with that key, if there is one.
  Int first_item() const { return items_[0]; }

  void clear();
  // There must be room.
  void push(Real key, Int item);
  // There must be an item.
  void pop();

 private:
  void put(Int place, Real key, Int item) const;

  LocalArray<Real> keys_;
  LocalArray<Int> items_;
  Var<Int> size_;
};

}  // namespace odec::integrate
