#pragma once

#include "compiler/kernel/ir.h"

namespace odec::kernel {

// Splits live ranges for a branch that a loop takes in its first iteration only.
//
// Such a branch may need hundreds of values from earlier in the loop's body, as a Jacobian needs the
// exponentials of the rates. A register allocator would spill them in every iteration. Here they are stored
// soon after they are computed, in the first iteration only, and the branch loads them. The kernel must be
// sunk.
void hand_over_to_first_iterations(Kernel& kernel);

}  // namespace odec::kernel
