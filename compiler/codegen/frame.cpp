#include "compiler/codegen/frame.h"

#include <algorithm>
#include <unordered_set>

namespace odec::codegen {
namespace {

using kernel::Code;
using kernel::Instruction;
using StorageSet = std::unordered_set<const Instruction*>;

bool is_access(const Instruction& instruction) {
  return instruction.code == Code::read || instruction.code == Code::write;
}

void add_shared_storage(const Instruction& routine, StorageSet& in_memory) {
  StorageSet own;
  walk(routine.body, [&](const Instruction& instruction) {
    if (instruction.code == Code::declare) own.insert(&instruction);
    if (is_access(instruction) && !own.contains(instruction.operands[0]))
      in_memory.insert(instruction.operands[0]);
  });
}

// An element that is picked by the round of an independent loop always belongs to the same thread of a team.
bool is_by_round(const Instruction& access) { return access.operands[1]->is_independent; }

StorageSet storage_in_memory(const kernel::Kernel& kernel, int team_size, StorageSet& dealt_out) {
  constexpr int most_registers_in_array = 32;
  StorageSet in_memory, picked_otherwise;
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Code::call)
      in_memory.insert(instruction.operands.begin(), instruction.operands.end());
    if (instruction.code == Code::routine) add_shared_storage(instruction, in_memory);
    if (!is_access(instruction)) return;
    const Instruction* const array = instruction.operands[0];
    const bool can_be_dealt = team_size > 1 && array->code == Code::declare &&
                              array->integer <= team_size * most_registers_in_array;
    (can_be_dealt && is_by_round(instruction) ? dealt_out
     : instruction.operands[1]->is_constant() ? picked_otherwise
                                              : in_memory)
        .insert(array);
  });

  for (const Instruction* array : picked_otherwise)
    if (dealt_out.contains(array)) in_memory.insert(array);
  std::erase_if(dealt_out, [&](const Instruction* array) { return in_memory.contains(array); });
  return in_memory;
}

// Regions that are never active together share their space. Returns the highest offset in use.
std::int64_t place(const kernel::Region& region, std::int64_t offset, const StorageSet& in_memory,
                   Frame& frame) {
  std::int64_t top = offset;
  for (const Instruction* instruction : region) {
    if (instruction->code == Code::declare && in_memory.contains(instruction)) {
      frame.offsets[instruction] = offset;
      offset += (instruction->integer * size_in_bytes(instruction->type) + 7) / 8 * 8;
    }
    const std::int64_t inner = std::max(place(instruction->body, offset, in_memory, frame),
                                        place(instruction->other, offset, in_memory, frame));
    if (instruction->code == Code::routine) offset = inner;  // it runs beside whatever follows it
    top = std::max(top, inner);
  }
  return top;
}

}  // namespace

Frame lay_out_frame(const kernel::Kernel& kernel, int team_size) {
  Frame frame;
  frame.size = place(kernel.body, 0, storage_in_memory(kernel, team_size, frame.dealt_out), frame);
  return frame;
}

}  // namespace odec::codegen
