// A cell model's step is mostly exponentials, and inlined they outgrow the instruction cache. So a kernel
// that has many calls one copy of the code. That takes four arguments at a time, which share the call and the
// loads of the polynomial's coefficients, and overlap.
#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen::gpu {

// Op::exp2, Op::log or Op::log2 of an f64, as a call that is inlined unless `outline_calls` finds many.
llvm::Value* call_outlinable(IrBuilder& ir, kernel::Op op, llvm::Value* x);

// Before the module is optimised.
void outline_calls(llvm::Module& module);

}  // namespace odec::codegen::gpu
