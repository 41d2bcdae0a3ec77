#include "compiler/codegen/long_blocks.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>

#include <ranges>
#include <vector>

namespace odec::codegen {
namespace {

// In instructions. At a third of this, the Taylor series of six planets takes a quarter longer to evaluate.
constexpr size_t longest_block = 3000;

// A constant offset becomes part of a load or a store only within one block. From another, it would take a
// register.
void repeat_offsets(llvm::BasicBlock& block) {
  llvm::DenseMap<llvm::Value*, llvm::Instruction*> copies;
  for (llvm::Instruction& user : block)
    for (llvm::Use& operand : user.operands()) {
      if (llvm::isa<llvm::PHINode>(user)) break;
      auto* const address = llvm::dyn_cast<llvm::GetElementPtrInst>(operand.get());
      if (!address || address->getParent() == &block || !address->hasAllConstantIndices()) continue;
      llvm::Instruction*& copy = copies[address];
      if (!copy) {
        copy = address->clone();
        copy->insertBefore(user.getIterator());
      }
      operand.set(copy);
    }
}

void split(llvm::BasicBlock& block) {
  std::vector<llvm::Instruction*> cuts;
  size_t length = 0;
  for (llvm::Instruction& instruction : block)
    if (!llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction) && ++length % longest_block == 0)
      cuts.push_back(&instruction);
  // From the end, so that each instruction moves once.
  for (llvm::Instruction* const cut : cuts | std::views::reverse) block.splitBasicBlock(cut);
}

}  // namespace

void split_long_blocks(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : llvm::make_early_inc_range(function)) split(block);
    for (llvm::BasicBlock& block : function) repeat_offsets(block);
  }
}

}  // namespace odec::codegen
