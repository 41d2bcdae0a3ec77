#pragma once

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <shared_mutex>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/target.h"

namespace llvm {
class TargetMachine;
}

namespace odec::codegen {

// For work that resets LLVM's options, as lld does. It waits until no Backend exists, and restores them.
void with_exclusive_llvm(const std::function<void()>& work);

// One module on its way through LLVM.
class Backend {
 public:
  Backend(const std::string& triple, const std::string& processor, const std::string& features);
  ~Backend();

  llvm::Module& module() { return module_; }
  void emit(std::span<const kernel::Kernel> kernels, const Target& target);
  void optimise(const char* passes);
  // OutputFormat::loadable stops at the object file.
  MachineCode finish(OutputFormat format);

 private:
  std::shared_lock<std::shared_mutex> lock_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  MachineCode code_;
};

}  // namespace odec::codegen
