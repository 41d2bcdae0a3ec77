// Advice on what a target should keep in its small, fast memory, as a GPU's shared memory is. It changes no
// result.
#pragma once

#include "compiler/kernel/memory.h"

namespace odec::kernel {

// Says that a step reaches each element so many more times, and that registers would not hold them meanwhile.
template <class T>
void expect_accesses(const LocalArray<T>& array, double times) {
  array.storage()->real += times;
}

inline double expected_accesses(const Instruction& array) { return array.real; }

}  // namespace odec::kernel
