// Kernels to machine code. Several threads may call these at once.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/kernel/ir.h"

namespace odec::codegen {

enum class OutputFormat {
  loadable,  // PTX, or a shared library
  object,    // for the CPU: an object file
  assembly,
  llvm_ir,
};

struct MachineCode {
  std::string bytes;
  int lanes = 0;
  std::int64_t workspace_bytes = 0;  // that each group needs; see abi::Launch
};

struct GpuOptions {
  std::string arch = "sm_75";
  int max_registers = 0;           // 0 leaves the choice to ptxas
  bool uses_shared_memory = true;  // where no team needs it
  OutputFormat format = OutputFormat::loadable;
};

struct CpuOptions {
  std::string isa;  // one of platform::instruction_sets
  // How many of the processor's vectors of `element` make a group. More than one hides latency. With none,
  // a group is one lane, and vectors span the iterations of its loops.
  kernel::Type element = kernel::Type::f64;
  int vectors = 1;
  OutputFormat format = OutputFormat::loadable;
};

// Both throw UserError for an architecture that they do not know.
MachineCode compile_for_gpu(std::span<const kernel::Kernel> kernels, const GpuOptions& options);
MachineCode compile_for_cpu(std::span<const kernel::Kernel> kernels, const CpuOptions& options);

}  // namespace odec::codegen
