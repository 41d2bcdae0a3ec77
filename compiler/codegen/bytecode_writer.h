#pragma once

#include <llvm/IR/Module.h>

#include <optional>

#include "runtime/abi/bytecode.h"

namespace odec::codegen {

// Takes a module as the emitter leaves it for one lane: scalars only, and variables in memory. There is no
// result if it has an instruction that bytecode lacks.
std::optional<abi::Bytecode> write_bytecode(llvm::Module& module);

}  // namespace odec::codegen
