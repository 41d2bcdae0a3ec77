#include "compiler/integrate/events/min_heap.h"

#include <cmath>

namespace odec::integrate {

MinHeap::MinHeap(Builder& builder, size_t capacity)
    : keys_(builder, Type::f64, capacity), items_(builder, Type::i32, capacity), size_(int32(builder, 0)) {}

Real MinHeap::first_key() const { return select(is_empty(), INFINITY, keys_[0]); }

void MinHeap::clear() { size_ = 0; }

void MinHeap::put(Int place, Real key, Int item) const {
  keys_.set(place, key);
  items_.set(place, item);
}

void MinHeap::push(Real key, Int item) {
  Var<Int> hole(size_.get());
  const auto parent = [&] { return max(hole - 1, 0) >> 1; };
  while_(
      key.builder(), [&] { return hole > 0 && key < keys_[parent()]; },
      [&] {
        const Int above = parent();
        put(hole, keys_[above], items_[above]);
        hole = above;
      });
  put(hole, key, item);
  size_ = size_ + 1;
}

// The last entry sinks from the top. Meanwhile it stands for the children that are missing.
void MinHeap::pop() {
  const Int last = size_ - 1;
  const Real key = keys_[last];
  Var<Int> hole(int32(last.builder(), 0)), child(last);
  while_(
      last.builder(),
      [&] {
        const Int left = min(2 * hole + 1, last), right = min(left + 1, last);
        child = select(keys_[right] < keys_[left], right, left);
        return keys_[child.get()] < key;
      },
      [&] {
        put(hole, keys_[child.get()], items_[child.get()]);
        hole = child;
      });
  put(hole, key, items_[last]);
  size_ = last;
}

}  // namespace odec::integrate
