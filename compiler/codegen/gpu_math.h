// The GPU's own versions of the functions that rates spend their time in. Each is shorter than libdevice's,
// and has at most one branch, since each keeps ptxas from overlapping independent calls.
#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen::gpu {

// The hardware's estimates. They flush subnormal numbers to 0, and in f64 they have 20 bits.
llvm::Value* estimate_reciprocal(IrBuilder& ir, llvm::Value* x);
llvm::Value* estimate_exp2(IrBuilder& ir, llvm::Value* x);  // f32 only
llvm::Value* estimate_log2(IrBuilder& ir, llvm::Value* x);  // f32 only

// All are within two units in the last place.
llvm::Value* reciprocal(IrBuilder& ir, llvm::Value* x);
llvm::Value* rsqrt(IrBuilder& ir, llvm::Value* x);
llvm::Value* exp2(IrBuilder& ir, llvm::Value* x);
// Of several f64, with one branch for all.
std::vector<llvm::Value*> exp2_of_each(IrBuilder& ir, llvm::ArrayRef<llvm::Value*> arguments);
// Op::log or Op::log2, of an f64.
llvm::Value* logarithm(IrBuilder& ir, kernel::Op op, llvm::Value* x);

// Op::min or Op::max.
llvm::Value* extreme(IrBuilder& ir, kernel::Op op, llvm::Value* a, llvm::Value* b);

}  // namespace odec::codegen::gpu
