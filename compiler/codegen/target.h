#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/kernel/ir.h"

namespace odec::codegen {

using IrBuilder = llvm::IRBuilder<>;

// What differs between a GPU and a CPU. Values are scalars, or vectors of `lanes()` where `is_vectorised()`.
class Target {
 public:
  virtual ~Target() = default;

  virtual int lanes() const = 0;
  // Whether one thread runs the whole group, under masks. Otherwise each lane is a thread.
  virtual bool is_vectorised() const = 0;
  // Where a group is one lane of a CPU: the target whose lanes are the iterations of an independent loop.
  virtual const Target* loop_vectors() const { return nullptr; }
  // The memory for a lane's arrays, up to a limit in bytes; more goes to the launch's workspace.
  virtual std::int64_t local_memory_limit() const = 0;
  virtual llvm::Value* local_memory(IrBuilder& ir, std::int64_t bytes) const = 0;
  // Faster memory for a few of them, with the elements of a group's lanes side by side; see Frame.
  virtual std::int64_t scratch_limit() const { return 0; }
  virtual llvm::Value* scratch_memory(IrBuilder& /*ir*/, std::int64_t /*bytes*/) const { return nullptr; }
  virtual unsigned device_address_space() const = 0;

  // Its first parameter points to the arguments.
  virtual llvm::Function* declare_kernel(llvm::Module& module, const kernel::Kernel& kernel) const = 0;
  virtual void configure(llvm::Function& function) const = 0;

  virtual llvm::Value* group_index(IrBuilder& ir) const = 0;
  virtual llvm::Value* lane_index(IrBuilder& ir) const = 0;
  virtual llvm::Value* count_lanes(IrBuilder& ir, llvm::Value* condition) const = 0;
  virtual llvm::Value* lanes_before(IrBuilder& ir, llvm::Value* condition) const = 0;
  // Gives all lanes the i32 that `once` computes in one of them.
  virtual llvm::Value* in_one_lane(IrBuilder& ir, llvm::function_ref<llvm::Value*()> once) const = 0;

  // A team is the threads that work on one lane. They all compute its scalars, and so agree on every branch,
  // and they divide the iterations of its independent loops. All teams of a group wait and shuffle together.
  virtual int team_size() const { return 1; }
  virtual llvm::Value* team_rank(IrBuilder& ir) const { return ir.getInt32(0); }
  // Waits for the team's threads, and lets each see what the others have written.
  virtual void team_barrier(IrBuilder& /*ir*/) const {}
  // The value in the thread of this rank, modulo the size of the team.
  virtual llvm::Value* team_shuffle(IrBuilder& /*ir*/, llvm::Value* value, llvm::Value* /*rank*/) const {
    return value;
  }

  // Any operation on reals beyond + - * /, comparisons, abs, min, max and sqrt.
  virtual llvm::Value* function(IrBuilder& ir, kernel::Op op,
                                llvm::ArrayRef<llvm::Value*> operands) const = 0;
  // Op::min or Op::max of reals.
  virtual llvm::Value* extreme(IrBuilder& ir, kernel::Op op, llvm::Value* a, llvm::Value* b) const {
    return op == kernel::Op::min ? ir.CreateMinNum(a, b) : ir.CreateMaxNum(a, b);
  }
  virtual llvm::Value* estimate(IrBuilder& ir, kernel::Opcode code, llvm::Value* operand) const = 0;
};

inline llvm::BasicBlock* new_block(IrBuilder& ir) {
  return llvm::BasicBlock::Create(ir.getContext(), "", ir.GetInsertBlock()->getParent());
}

// A plain two-way branch on a scalar.
inline void branch(
    IrBuilder& ir, llvm::Value* condition, llvm::function_ref<void()> then,
    llvm::function_ref<void()> otherwise = [] {}) {
  llvm::BasicBlock* const arms[] = {new_block(ir), new_block(ir)};
  llvm::BasicBlock* const after = new_block(ir);
  ir.CreateCondBr(condition, arms[0], arms[1]);
  for (llvm::BasicBlock* arm : arms) {
    ir.SetInsertPoint(arm);
    arm == arms[0] ? then() : otherwise();
    ir.CreateBr(after);
  }
  after->moveAfter(ir.GetInsertBlock());
  ir.SetInsertPoint(after);
}

inline void loop(IrBuilder& ir, llvm::function_ref<llvm::Value*()> condition,
                 llvm::function_ref<void()> body) {
  llvm::BasicBlock* const head = new_block(ir);
  llvm::BasicBlock* const iteration = new_block(ir);
  llvm::BasicBlock* const after = new_block(ir);
  ir.CreateBr(head);
  ir.SetInsertPoint(head);
  ir.CreateCondBr(condition(), iteration, after);
  ir.SetInsertPoint(iteration);
  body();
  ir.CreateBr(head);
  after->moveAfter(ir.GetInsertBlock());
  ir.SetInsertPoint(after);
}

// A stack slot of the current function, which LLVM turns into a register where it can.
inline llvm::AllocaInst* new_slot(IrBuilder& ir, llvm::Type* type) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  return IrBuilder(&entry, entry.begin()).CreateAlloca(type);
}

}  // namespace odec::codegen
