#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen {

// What those who divide a loop among a vector's elements or a team's threads leave to the emitter.
class ScalarEmitter {
 public:
  virtual ~ScalarEmitter() = default;

  virtual void emit_scalar(const kernel::Instruction& instruction) = 0;
  virtual void emit_for(const kernel::Instruction& loop, llvm::Value* first, int stride) = 0;
  // Emits what only the active teams may do, within which all are active.
  virtual void guard(llvm::function_ref<void()> body) = 0;
  virtual void define(const kernel::Instruction& instruction, llvm::Value* value) = 0;
  virtual llvm::Value* value(const kernel::Instruction* operand) = 0;
  virtual llvm::Value* table_entry(const kernel::Instruction& table, llvm::Value* index) = 0;  // its address
};

}  // namespace odec::codegen
