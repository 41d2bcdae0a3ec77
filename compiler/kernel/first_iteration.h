#pragma once

#include "compiler/kernel/ir.h"

namespace odec::kernel {

// Splits live ranges for a branch that a loop takes in its first iteration only.
//
// Such a branch may need hundreds of values from earlier in the loop's body, as a Jacobian needs the
// exponentials of the rates. A register allocator would spill them in every iteration. Here the loop's body
// is cut into stretches. After each, the first iteration does what it can of the branch's work and stores
// what is still needed, and the branch loads that. The kernel must be sunk.
void hand_over_to_first_iterations(Kernel& kernel);

}  // namespace odec::kernel
