#include "compiler/codegen/storage.h"

namespace odec::codegen {

using kernel::Instruction;
using llvm::Value;

Storage::Storage(IrBuilder& ir, const Target& target, const kernel::Kernel& kernel,
                 llvm::function_ref<Value*()> workspace)
    : ir_(ir),
      target_(target),
      frame_(lay_out_frame(kernel, target.team_size(), target.scratch_limit(),
                           sizeof(double) * (target.loop_vectors() ? kernel::loop_vector_length : 1))) {
  if (frame_.scratch_size > 0) scratch_ = target.scratch_memory(ir, frame_.scratch_size);
  if (!in_workspace()) {
    base = target.local_memory(ir, frame_.size * interleaved_lanes());
    return;
  }
  Value* const offset =
      ir.CreateMul(ir.CreateZExt(target.group_index(ir), ir.getInt64Ty()), ir.getInt64(workspace_bytes()));
  base = ir.CreateIntToPtr(ir.CreateAdd(workspace(), offset), ir.getPtrTy(target.device_address_space()));
}

void Storage::declare(const Instruction& array, llvm::Type* element) {
  if (is_in_memory(&array)) return;
  std::vector<Value*>& registers = registers_[&array];
  registers.resize(is_distributed(&array) ? distribution().slots(array.integer) : array.integer);
  for (Value*& slot : registers) slot = new_slot(ir_, element);
  // A slot that only some threads write would otherwise stay alive from one step to the next.
  if (is_distributed(&array))
    for (Value* slot : registers) ir_.CreateStore(llvm::PoisonValue::get(element), slot);
}

Value* Storage::memory_of(const Instruction* array) const {
  if (array->code == kernel::Opcode::parameter) return parameters_.at(array);
  Value* const start =
      ir_.CreateConstInBoundsGEP1_64(ir_.getInt8Ty(), base, frame_.offsets.at(array) * interleaved_lanes());
  if (target_.is_vectorised() || interleaved_lanes() == 1) return start;
  return ir_.CreateInBoundsGEP(ir_.getIntNTy(8 * size_in_bytes(array->type)), start, target_.lane_index(ir_));
}

Value* Storage::in_scratch(const Instruction* array, std::int64_t offset, Value* index) const {
  Value* const start = ir_.CreateConstInBoundsGEP1_64(ir_.getInt8Ty(), scratch_, offset * target_.lanes());
  llvm::Type* const row =
      llvm::ArrayType::get(ir_.getIntNTy(8 * size_in_bytes(array->type)), target_.lanes());
  return ir_.CreateInBoundsGEP(row, start, {index, target_.lane_index(ir_)});
}

Value* Storage::place_of(const Instruction* array, Value* index, int slot) const {
  if (is_distributed(array)) return registers_.at(array).at(slot);
  const auto constant_index = [&] { return llvm::cast<llvm::ConstantInt>(index)->getSExtValue(); };
  if (const auto found = frame_.scratch_offsets.find(array); found != frame_.scratch_offsets.end())
    if (!frame_.parked_elements.contains(array) || constant_index() < frame_.parked_elements.at(array))
      return in_scratch(array, found->second, index);
  if (!is_in_memory(array)) return registers_.at(array).at(constant_index());
  llvm::Type* const element =
      llvm::ArrayType::get(ir_.getInt8Ty(), size_in_bytes(array->type) * interleaved_lanes());
  return ir_.CreateInBoundsGEP(element, memory_of(array), index);
}

}  // namespace odec::codegen
