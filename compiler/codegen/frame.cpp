#include "compiler/codegen/frame.h"

#include <algorithm>
#include <unordered_set>

namespace odec::codegen {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using StorageSet = std::unordered_set<const Instruction*>;

bool is_access(const Instruction& instruction) {
  return instruction.code == Opcode::read || instruction.code == Opcode::write;
}

void add_shared_storage(const Instruction& routine, StorageSet& in_memory) {
  StorageSet own;
  walk(routine.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::declare) own.insert(&instruction);
    if (is_access(instruction) && !own.contains(instruction.operands[0]))
      in_memory.insert(instruction.operands[0]);
  });
}

// An element that is picked by the counter of an independent loop always belongs to the same thread of a
// team.
bool is_by_counter(const Instruction& access) { return access.operands[1]->is_independent; }

StorageSet storage_in_memory(const kernel::Kernel& kernel, int team_size, StorageSet& distributed) {
  constexpr int most_registers_in_array =
      32;  // of a thread; a step has several such arrays, and 255 registers
  StorageSet in_memory, at_constant_index;
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::call)
      in_memory.insert(instruction.operands.begin(), instruction.operands.end());
    if (instruction.code == Opcode::routine) add_shared_storage(instruction, in_memory);
    if (!is_access(instruction)) return;
    const Instruction* const array = instruction.operands[0];
    const bool can_be_distributed = team_size > 1 && array->code == Opcode::declare &&
                                    array->integer <= team_size * most_registers_in_array;
    (can_be_distributed && is_by_counter(instruction) ? distributed
     : instruction.operands[1]->is_constant()         ? at_constant_index
                                                      : in_memory)
        .insert(array);
  });

  for (const Instruction* array : at_constant_index)
    if (distributed.contains(array)) in_memory.insert(array);
  std::erase_if(distributed, [&](const Instruction* array) { return in_memory.contains(array); });
  return in_memory;
}

// Regions that are never active together share their space. Returns the highest offset in use.
std::int64_t place(const kernel::Region& region, std::int64_t offset, const StorageSet& in_memory,
                   Frame& frame) {
  std::int64_t top = offset;
  for (const Instruction* instruction : region) {
    if (instruction->code == Opcode::declare && in_memory.contains(instruction)) {
      frame.offsets[instruction] = offset;
      offset += (instruction->integer * size_in_bytes(instruction->type) + 7) / 8 * 8;
    }
    const std::int64_t inner = std::max(place(instruction->body, offset, in_memory, frame),
                                        place(instruction->other, offset, in_memory, frame));
    if (instruction->code == Opcode::routine) offset = inner;  // it runs beside whatever follows it
    top = std::max(top, inner);
  }
  return top;
}

}  // namespace

Frame lay_out_frame(const kernel::Kernel& kernel, int team_size) {
  Frame frame;
  frame.size = place(kernel.body, 0, storage_in_memory(kernel, team_size, frame.distributed), frame);
  return frame;
}

}  // namespace odec::codegen
