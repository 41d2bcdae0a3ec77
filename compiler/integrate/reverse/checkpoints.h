#pragma once

#include "compiler/numerics/vec.h"

namespace odec::integrate {

using namespace numerics;

// Copies of a group's variables at the starts of some windows, where a window is what one tape holds. It
// saves the kernel's storage as such, and so knows nothing of steppers, events or observers.
//
// The windows are wanted again from the last to the first. Of a window's number in base 8, the lowest digit
// that is not 0 picks the place of its copy. So a fixed number of places serves any run, and a window is
// solved again once for each digit.
//
// All its members are used where all lanes are active.
class Checkpoints {
 public:
  Checkpoints(Builder& builder, std::span<Instruction* const> storage);

  void clear() const;
  void save(Int window) const;
  // Goes back to the latest copy that is not after `window`, and returns its window; or 0, if there is none.
  Int restore(Int window) const;

 private:
  struct Copy {
    Instruction* original;
    Instruction* copies;
    size_t size;
  };
  void transfer(Int place, bool saves) const;

  Builder& builder_;
  std::vector<Copy> copies_;
  LocalArray<Int> windows_;  // in each place, or 0
};

}  // namespace odec::integrate
