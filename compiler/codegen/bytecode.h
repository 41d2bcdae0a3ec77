#pragma once

#include <optional>

#include "compiler/codegen/codegen.h"

namespace odec::codegen {

// Code for one lane that gives the bits of an instruction set's machine code; see abi/bytecode.h. There is
// none if a kernel needs an instruction that bytecode lacks.
std::optional<MachineCode> compile_to_bytecode(std::span<const kernel::Kernel> kernels,
                                               std::string_view isa_name);

}  // namespace odec::codegen
