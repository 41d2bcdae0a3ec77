#pragma once

#include <llvm/IR/Module.h>

namespace odec::codegen {

// Instruction selection and scheduling take time that is quadratic in a basic block's length, so this cuts
// the long ones into pieces. Each block also gets its own copies of the addresses that it uses. It must come
// after the last pass that would undo either.
void split_long_blocks(llvm::Module& module);

}  // namespace odec::codegen
