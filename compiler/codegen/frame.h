#pragma once

#include <unordered_map>

#include "compiler/codegen/distribution.h"

namespace odec::codegen {

// The places of the storage that cannot live in registers: arrays with computed indices, and whatever a
// routine shares. Sizes are bytes for one lane; in memory, each element of all the lanes lies together.
struct Frame {
  std::unordered_map<const kernel::Instruction*, std::int64_t> offsets;
  std::int64_t size = 0;
  // The short arrays that loops read and write through tables of indices, as an LU's work vector, and the
  // stages of a step where those are a loop. They have a frame of their own if the target has faster memory
  // for them.
  std::unordered_map<const kernel::Instruction*, std::int64_t> scratch_offsets;
  std::int64_t scratch_size = 0;
  // The busy arrays that have only constant indices, but would be spilled from registers, as the factors of
  // an unrolled implicit step are. So many of their first elements are in that frame. The others are left to
  // the register allocator, or if they are far too many for it, are in the ordinary frame.
  std::unordered_map<const kernel::Instruction*, std::int64_t> parked_elements;
  Distribution distribution;  // where a team of threads works on a lane
};

// Arrays of `alignment` bytes or more start at a multiple of that.
Frame lay_out_frame(const kernel::Kernel& kernel, int team_size, std::int64_t scratch_limit,
                    std::int64_t alignment);

}  // namespace odec::codegen
