#pragma once

#include <llvm/IR/Module.h>

namespace odec::codegen::gpu {

// An instruction has room for only the high word of an f64. For any other literal, ptxas spends two more
// instructions on sm_90, where a load from constant memory takes one. So the literals that are used most go
// there.
void pool_literals(llvm::Module& module);

}  // namespace odec::codegen::gpu
