#pragma once

#include <unordered_map>

#include "compiler/kernel/ir.h"

namespace odec::codegen {

// The places of the storage that cannot live in registers: arrays with computed indices, and whatever a
// routine shares. Sizes are bytes for one lane; in memory, each element of all the lanes lies together.
struct Frame {
  std::unordered_map<const kernel::Instruction*, std::int64_t> offsets;
  std::int64_t size = 0;
};

Frame lay_out_frame(const kernel::Kernel& kernel);

}  // namespace odec::codegen
