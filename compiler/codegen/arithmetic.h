#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen {

// Emits an instruction from Opcode::math up to the estimates. The operands have the shape of `type`.
llvm::Value* emit_arithmetic(IrBuilder& ir, const Target& target, const kernel::Instruction& instruction,
                             llvm::Type* type, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace odec::codegen
