#pragma once

#include <llvm/IR/Module.h>

namespace odec::codegen {

// Instruction selection and scheduling take time that is quadratic in a basic block's length, so this cuts
// the long ones into pieces. It must come after the last pass that would join them again.
void split_long_blocks(llvm::Module& module);

}  // namespace odec::codegen
