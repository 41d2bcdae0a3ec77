// How a kernel spreads the work of one run over threads, registers and memory. It is chosen for each target
// before the kernel is recorded (see integrate/cost_model.h), and changes no result beyond rounding.
//
// Unrolled code keeps its values in registers. That is several times faster while they fit, but it takes
// longer to compile, and spills once they do not. The defaults are where the two met on the models in bench/.
#pragma once

#include <cstddef>

namespace odec::kernel {

// Where a CPU has one run at a time, so many iterations of an independent loop make a vector.
inline constexpr int loop_vector_length = 8;

struct Layout {
  // How many GPU threads work on one run: a power of 2, up to a warp. They all compute its scalars, and
  // divide its independent loops.
  int team_size = 1;

  // A longer vector is an array, and operations on it are loops.
  size_t longest_unrolled_vector = 64;

  // For a step whose code would not fit the instruction cache: the stages of an explicit or a Rosenbrock
  // method are a loop, and are kept in memory.
  bool rolls_stages = false;

  // The rest count operations. A formula that would add more than this in all the places that call it is
  // emitted once, as a routine.
  size_t most_inlined_operations = 8000;
  // The same for a formula that is rarely called, and would only crowd the registers of the step.
  size_t most_rare_inlined_operations = 400;
  // The same for all the bodies of a team's loops, in each place: a stencil, but not a reaction network.
  size_t most_inlined_loop_operations = 60;
  // A formula of more than this becomes loops over its repeating terms; sooner if its vectors are arrays.
  size_t most_straight_operations = 12000;
  size_t most_straight_operations_on_arrays = 500;
  // Such loops are unrolled again up to this size, where they would read their indices from tables.
  size_t most_unrolled_irregular_operations = 0;
  // A factorisation and a solve of more than this are loops over index tables.
  size_t most_unrolled_lu_operations = 3000;
  // Either of them is instead straight code on arrays if it has less than this. All solves then share a
  // routine.
  size_t most_straight_lu_operations = 0;
  // How many multiply-adds of an LU's dense panels take as long as one on single entries.
  double panel_speed = 6;

  // What each lane may keep of its steps in reverse mode.
  size_t tape_bytes = 256 << 10;

  // The same arithmetic, to the bit, in as little code as may be.
  Layout compact() const {
    Layout small = *this;
    small.most_inlined_operations = small.most_rare_inlined_operations = small.most_unrolled_lu_operations =
        0;
    small.most_straight_lu_operations = small.most_unrolled_irregular_operations = 0;
    return small;
  }
  bool has_teams() const { return team_size > 1; }
  bool is_rolled(size_t vector_size) const { return vector_size > longest_unrolled_vector; }
  bool operator==(const Layout&) const = default;
};

}  // namespace odec::kernel
