// When code is unrolled and when it is not. Unrolled code keeps its values in registers, which is several
// times faster while they fit, but it takes longer to compile and ends up spilling them.
#pragma once

#include <cstddef>

namespace odec::numerics {

// A longer vector is an array, and operations on it are loops.
inline constexpr size_t longest_unrolled_vector = 64;

// The rest count operations. A formula that would add more than this in all the places that use it is
// emitted once, as a routine.
inline constexpr size_t most_inlined_operations = 8000;
// The same for one that is rarely called, and would only crowd the registers of the step.
inline constexpr size_t most_rare_inlined_operations = 400;
// A formula of more than this, or of more than the second on vectors that are arrays anyway, becomes loops
// over its repeating parts.
inline constexpr size_t most_straight_operations = 12000;
inline constexpr size_t most_straight_operations_on_arrays = 500;
// A factorisation and a solve of more than this are loops over index tables.
inline constexpr size_t most_unrolled_lu_operations = 3000;

}  // namespace odec::numerics
