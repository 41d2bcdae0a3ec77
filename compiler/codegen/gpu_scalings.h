#pragma once

#include <llvm/IR/Module.h>

namespace odec::codegen::gpu {

// A reciprocal scales its argument and its result by a quarter. This moves such factors into
// the literals and sums beside them, which is exact unless a value is nearly subnormal. It leaves dead code.
void absorb_quarters(llvm::Module& module);

}  // namespace odec::codegen::gpu
