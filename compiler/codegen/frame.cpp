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

// Routines reach only the ordinary frame.
StorageSet scratch_storage(const kernel::Kernel& kernel, std::int64_t limit) {
  StorageSet scratch, in_routines;
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::call)
      in_routines.insert(instruction.operands.begin(), instruction.operands.end());
    if (instruction.code == Opcode::routine)
      walk(instruction.body, [&](const Instruction& inner) {
        if (is_access(inner)) in_routines.insert(inner.operands[0]);
      });
    if (instruction.code == Opcode::write && instruction.operands[1]->code == Opcode::lookup)
      scratch.insert(instruction.operands[0]);
  });
  std::erase_if(scratch, [&](const Instruction* array) {
    return in_routines.contains(array) || array->integer * size_in_bytes(array->type) > limit;
  });
  return scratch;
}

// Regions that are never active together share their space. Returns the highest offset in use.
std::int64_t place(const kernel::Region& region, std::int64_t offset, const StorageSet& in_memory,
                   std::unordered_map<const Instruction*, std::int64_t>& offsets) {
  std::int64_t top = offset;
  for (const Instruction* instruction : region) {
    if (instruction->code == Opcode::declare && in_memory.contains(instruction)) {
      offsets[instruction] = offset;
      offset += (instruction->integer * size_in_bytes(instruction->type) + 7) / 8 * 8;
    }
    const std::int64_t inner = std::max(place(instruction->body, offset, in_memory, offsets),
                                        place(instruction->other, offset, in_memory, offsets));
    if (instruction->code == Opcode::routine) offset = inner;  // it runs beside whatever follows it
    top = std::max(top, inner);
  }
  return top;
}

}  // namespace

Frame lay_out_frame(const kernel::Kernel& kernel, int team_size, std::int64_t scratch_limit) {
  Frame frame;
  StorageSet in_memory = storage_in_memory(kernel, team_size, frame.distributed);
  frame.scratch_size = place(kernel.body, 0, scratch_storage(kernel, scratch_limit), frame.scratch_offsets);
  if (frame.scratch_size > scratch_limit) {
    frame.scratch_offsets.clear();
    frame.scratch_size = 0;
  }
  for (const auto& [array, _] : frame.scratch_offsets) in_memory.erase(array);
  frame.size = place(kernel.body, 0, in_memory, frame.offsets);
  return frame;
}

}  // namespace odec::codegen
