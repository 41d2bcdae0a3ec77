#include "compiler/codegen/gpu_literals.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace odec::codegen::gpu {
namespace {

constexpr unsigned constant_address_space = 4;
// The nearest constant cache has 2 KiB, and also holds the kernel's arguments.
constexpr size_t most_pooled_literals = 208;

using LiteralUses = std::pair<llvm::ConstantFP*, std::vector<llvm::Use*>>;

bool is_arithmetic(const llvm::Instruction& user) {
  const auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&user);
  return llvm::isa<llvm::BinaryOperator, llvm::FCmpInst>(user) ||
         (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::fma);
}

// An instruction has room for one literal.
bool is_immediate(const llvm::ConstantFP& literal, const llvm::Use& use) {
  const auto is_literal = [](const llvm::Value* operand) { return llvm::isa<llvm::ConstantFP>(operand); };
  return !literal.getType()->isDoubleTy() ||
         (literal.getValue().bitcastToAPInt().countr_zero() >= 32 &&
          std::none_of(&use + 1, std::as_const(*use.getUser()).op_end(), is_literal));
}

std::vector<LiteralUses> find_literals(llvm::Module& module) {
  llvm::MapVector<llvm::ConstantFP*, std::vector<llvm::Use*>> uses;
  for (llvm::Function& function : module)
    for (llvm::Instruction& user : llvm::make_filter_range(llvm::instructions(function), is_arithmetic))
      for (llvm::Use& operand : user.operands())
        if (auto* const literal = llvm::dyn_cast<llvm::ConstantFP>(operand.get());
            literal != nullptr && !is_immediate(*literal, operand))
          uses[literal].push_back(&operand);
  return {uses.begin(), uses.end()};
}

// A use in a function counts for each of its calls.
size_t count_uses(const LiteralUses& literal) {
  size_t count = 0;
  for (const llvm::Use* use : literal.second)
    count += std::max(llvm::cast<llvm::Instruction>(use->getUser())->getFunction()->getNumUses(), 1U);
  return count;
}

}  // namespace

void pool_literals(llvm::Module& module) {
  std::vector<LiteralUses> literals = find_literals(module);
  std::ranges::stable_sort(literals, std::greater(), count_uses);
  literals.resize(std::min(literals.size(), most_pooled_literals));
  if (literals.empty()) return;

  llvm::IRBuilder<> ir(module.getContext());
  std::vector<llvm::Constant*> entries(literals.size());
  std::ranges::transform(literals, entries.begin(), &LiteralUses::first);
  auto* const type = llvm::ArrayType::get(ir.getDoubleTy(), entries.size());
  // LLVM would fold the loads of a variable that it knows to be constant.
  auto* const pool = new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::InternalLinkage,
                                              llvm::ConstantArray::get(type, entries), "literals", nullptr,
                                              llvm::GlobalValue::NotThreadLocal, constant_address_space);
  for (size_t i = 0; i < literals.size(); ++i)
    for (llvm::Use* use : literals[i].second) {
      ir.SetInsertPoint(llvm::cast<llvm::Instruction>(use->getUser()));
      use->set(ir.CreateLoad(ir.getDoubleTy(), ir.CreateConstInBoundsGEP1_64(ir.getDoubleTy(), pool, i)));
    }
}

}  // namespace odec::codegen::gpu
