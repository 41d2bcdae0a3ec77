#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen {

// Adds a kernel to `module`, and returns the bytes of workspace that each of its groups needs.
std::int64_t emit_kernel(llvm::Module& module, const kernel::Kernel& kernel, const Target& target);

}  // namespace odec::codegen
