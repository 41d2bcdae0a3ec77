#pragma once

#include <unordered_map>

#include "compiler/codegen/frame.h"
#include "compiler/codegen/target.h"

namespace odec::codegen {

// Where a lane's variables and arrays are: in registers, on the stack, in shared memory, or in the
// launch's workspace.
class Storage {
 public:
  // Emits into the entry of the kernel. `workspace` gives that argument.
  Storage(IrBuilder& ir, const Target& target, const kernel::Kernel& kernel,
          llvm::function_ref<llvm::Value*()> workspace);

  std::int64_t workspace_bytes() const { return in_workspace() ? frame_.size * target_.lanes() : 0; }
  bool is_in_memory(const kernel::Instruction* array) const {
    return array->code == kernel::Opcode::parameter || frame_.offsets.contains(array) ||
           (frame_.scratch_offsets.contains(array) && !frame_.parked_elements.contains(array));
  }
  const Distribution& distribution() const { return frame_.distribution; }
  bool is_distributed(const kernel::Instruction* array) const { return distribution().has(array); }

  void declare(const kernel::Instruction& array, llvm::Type* element);
  void bind(const kernel::Instruction* parameter, llvm::Value* memory) { parameters_[parameter] = memory; }
  llvm::Value* memory_of(const kernel::Instruction* array) const;
  // Of a distributed array, `slot` is meant and not `index`.
  llvm::Value* place_of(const kernel::Instruction* array, llvm::Value* index, int slot) const;
  // Whether each access must stay as it is, or LLVM would bring the element back into a register.
  bool is_parked(const kernel::Instruction& access) const {
    const auto parked = frame_.parked_elements.find(access.operands[0]);
    return parked != frame_.parked_elements.end() &&
           (access.operands[1]->integer < parked->second || frame_.offsets.contains(parked->first));
  }

  llvm::Value* base = nullptr;  // of the frame, in the function that is being emitted

 private:
  bool in_workspace() const { return frame_.size > target_.local_memory_limit(); }
  // Threads interleave their elements in the workspace, as the hardware does for their stacks.
  int interleaved_lanes() const { return target_.is_vectorised() || in_workspace() ? target_.lanes() : 1; }

  llvm::Value* in_scratch(const kernel::Instruction* array, std::int64_t offset, llvm::Value* index) const;

  IrBuilder& ir_;
  const Target& target_;
  const Frame frame_;
  llvm::Value* scratch_ = nullptr;
  std::unordered_map<const kernel::Instruction*, std::vector<llvm::Value*>> registers_;
  std::unordered_map<const kernel::Instruction*, llvm::Value*> parameters_;
};

}  // namespace odec::codegen
