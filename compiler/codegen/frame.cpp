#include "compiler/codegen/frame.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/kernel/fast_memory.h"

namespace odec::codegen {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using StorageSet = std::unordered_set<const Instruction*>;
using ElementCounts = std::unordered_map<const Instruction*, std::int64_t>;

void add_shared_storage(const Instruction& routine, StorageSet& in_memory) {
  StorageSet own;
  walk(routine.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::declare) own.insert(&instruction);
    if (is_access(instruction) && !own.contains(instruction.operands[0]))
      in_memory.insert(instruction.operands[0]);
  });
}

StorageSet storage_in_memory(const kernel::Kernel& kernel, int team_size, Distribution& distribution) {
  StorageSet in_memory;
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::call) in_memory.insert_range(instruction.operands);
    if (instruction.code == Opcode::routine) add_shared_storage(instruction, in_memory);
  });
  if (team_size > 1) distribution = Distribution(kernel, team_size, in_memory);
  walk(kernel.body, [&](const Instruction& each) {
    if (is_access(each) && !each.operands[1]->is_constant() && !distribution.has(each.operands[0]))
      in_memory.insert(each.operands[0]);
  });
  return in_memory;
}

std::int64_t round_up(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit * unit; }

template <class Arrays>
ElementCounts in_full(const Arrays& arrays) {
  ElementCounts counts;
  for (const Instruction* array : arrays) counts[array] = array->integer;
  return counts;
}

// Regions that are never active together share their space. Returns the highest offset in use.
std::int64_t place(const kernel::Region& region, std::int64_t offset, std::int64_t alignment,
                   const ElementCounts& in_memory,
                   std::unordered_map<const Instruction*, std::int64_t>& offsets) {
  std::int64_t top = offset;
  for (const Instruction* instruction : region) {
    if (instruction->code == Opcode::declare && in_memory.contains(instruction)) {
      const std::int64_t bytes = in_memory.at(instruction) * size_in_bytes(instruction->type);
      if (bytes >= alignment) offset = round_up(offset, alignment);
      offsets[instruction] = offset;
      offset += round_up(bytes, 8);
    }
    const std::int64_t inner = std::max(place(instruction->body, offset, alignment, in_memory, offsets),
                                        place(instruction->other, offset, alignment, in_memory, offsets));
    if (instruction->code == Opcode::routine) offset = inner;  // it runs beside whatever follows it
    top = std::max(top, inner);
  }
  return top;
}

std::int64_t size_of(const kernel::Kernel& kernel, const ElementCounts& arrays) {
  std::unordered_map<const Instruction*, std::int64_t> offsets;
  return place(kernel.body, 0, 8, arrays, offsets);
}

// The parts of a step's stages, which a loop over the earlier ones reads. Shared memory limits the resident
// warps on the smaller GPUs. That costs nothing in f64, where their few units set the pace.
std::vector<const Instruction*> stage_storage(const kernel::Kernel& kernel) {
  std::vector<const Instruction*> arrays;
  walk(kernel.body, [&](const Instruction& loop) {
    if (loop.code != Opcode::for_ || !kernel.layout.rolls_stages || loop.operands[1]->is_constant()) return;
    for (const Instruction* read : loop.body)
      if (read->code == Opcode::read && read->type == kernel::Type::f64 &&
          !read->operands[1]->is_constant() && !std::ranges::contains(arrays, read->operands[0]))
        arrays.push_back(read->operands[0]);
  });
  return arrays;
}

// The f64 arrays that a step is expected to reach often, the busiest first.
std::vector<const Instruction*> busy_storage(const kernel::Kernel& kernel) {
  constexpr double least_accesses = 5;
  std::vector<const Instruction*> arrays;
  walk(kernel.body, [&](const Instruction& each) {
    if (each.code == Opcode::declare && each.type == kernel::Type::f64 &&
        expected_accesses(each) >= least_accesses)
      arrays.push_back(&each);
  });
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const Instruction* array) { return expected_accesses(*array); });
  return arrays;
}

// Routines reach only the ordinary frame.
ElementCounts scratch_storage(const kernel::Kernel& kernel, const StorageSet& in_memory, std::int64_t limit) {
  StorageSet by_tables, in_routines;
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::call) in_routines.insert_range(instruction.operands);
    if (instruction.code == Opcode::routine)
      walk(instruction.body, [&](const Instruction& inner) {
        if (is_access(inner)) in_routines.insert(inner.operands[0]);
      });
    if (instruction.code == Opcode::write && instruction.operands[1]->code == Opcode::lookup)
      by_tables.insert(instruction.operands[0]);
  });
  std::erase_if(by_tables, [&](const Instruction* array) {
    return in_routines.contains(array) || array->integer * size_in_bytes(array->type) > limit;
  });
  ElementCounts scratch = in_full(by_tables);
  if (size_of(kernel, scratch) > limit) scratch.clear();

  const auto add = [&](const Instruction* array) {
    if (in_routines.contains(array) || !scratch.try_emplace(array, array->integer).second) return;
    const std::int64_t excess = (size_of(kernel, scratch) - limit) / size_in_bytes(array->type);
    if (excess <= 0) return;
    scratch[array] = std::max<std::int64_t>(array->integer - excess, 0);
    if (in_memory.contains(array)) scratch.erase(array);
  };
  std::ranges::for_each(busy_storage(kernel), add);
  // Shared memory is taken from the L1 cache, so it pays only if it holds most of the stages.
  const std::vector<const Instruction*> stages = stage_storage(kernel);
  if (size_of(kernel, in_full(stages)) <= 2 * limit) std::ranges::for_each(stages, add);
  return scratch;
}

}  // namespace

Frame lay_out_frame(const kernel::Kernel& kernel, int team_size, std::int64_t scratch_limit,
                    std::int64_t alignment) {
  Frame frame;
  StorageSet in_memory = storage_in_memory(kernel, team_size, frame.distribution);
  if (scratch_limit > 0) {
    const ElementCounts scratch = scratch_storage(kernel, in_memory, scratch_limit);
    frame.scratch_size = place(kernel.body, 0, 8, scratch, frame.scratch_offsets);
    for (const auto& [array, elements] : scratch)
      if (in_memory.erase(array) == 0) frame.parked_elements[array] = elements;
    // ptxas would spill more often, and to a stack that the driver reserves for every thread that a GPU can
    // hold.
    constexpr std::int64_t most_spilled_elements = 256;
    for (const auto& [array, elements] : frame.parked_elements)
      if (array->integer - elements > most_spilled_elements) in_memory.insert(array);
  }
  frame.size = round_up(place(kernel.body, 0, alignment, in_full(in_memory), frame.offsets), alignment);
  return frame;
}

}  // namespace odec::codegen
