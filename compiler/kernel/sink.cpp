#include <ankerl/unordered_dense.h>

#include <algorithm>
#include <ranges>

#include "compiler/kernel/ir.h"

namespace odec::kernel {
namespace {

using ArraySet = ankerl::unordered_dense::set<const Instruction*>;

// A routine may change the arrays that it is passed, and those declared before it.
void add_written(const Instruction& instruction, ArraySet& written) {
  if (instruction.code == Opcode::write) written.insert(instruction.operands[0]);
  if (instruction.code != Opcode::call) return;
  const bool is_new = !written.contains(instruction.operands[0]);
  written.insert(instruction.operands.begin(), instruction.operands.end());
  if (is_new)
    walk(instruction.operands[0]->body, [&](const Instruction& inner) { add_written(inner, written); });
}

// A parameter may be another name for any array.
bool can_wait(const Instruction& instruction, const ArraySet& written_later) {
  if (instruction.code != Opcode::read) return instruction.is_pure();
  return instruction.operands[0]->code == Opcode::declare && !written_later.contains(instruction.operands[0]);
}

// `last_use` is a value that is needed at the region's end.
void sink_within(Region& region, int depth, const Instruction* last_use) {
  // The one region that needs a value, as far as is known.
  ankerl::unordered_dense::map<const Instruction*, Region*> homes;
  const auto needs = [&](Region* user, const Instruction& instruction) {
    for (const Instruction* operand : instruction.operands) {
      if (operand->is_anywhere() || operand->depth > depth) continue;  // it is not in this region
      if (const auto [home, is_new] = homes.try_emplace(operand, user); !is_new && home->second != user)
        home->second = &region;
    }
  };
  homes[last_use] = &region;

  ankerl::unordered_dense::map<Region*, Region> arrivals;  // last first
  std::vector<Region*> destinations;
  ArraySet written_later;
  for (Instruction* instruction : std::views::reverse(region)) {
    Region* const home = can_wait(*instruction, written_later) ? homes.at(instruction) : &region;
    if (!arrivals.contains(home)) destinations.push_back(home);
    arrivals[home].push_back(instruction);
    needs(home, *instruction);
    add_written(*instruction, written_later);
    for (Region* inner : {&instruction->body, &instruction->other})
      walk(*inner, [&](const Instruction& user) {
        needs(instruction->code == Opcode::if_ ? inner : &region, user);
        add_written(user, written_later);
      });
  }
  region.clear();
  for (Region* home : destinations)
    home->insert(home->begin(), arrivals[home].rbegin(), arrivals[home].rend());

  for (Instruction* instruction : region) {
    if (!instruction->body.empty()) sink_within(instruction->body, depth + 1, nullptr);
    if (!instruction->other.empty())
      sink_within(instruction->other, depth + 1,
                  instruction->code == Opcode::while_ ? instruction->operands[0] : nullptr);
  }
}

}  // namespace

void sink(Kernel& kernel) { sink_within(kernel.body, 0, nullptr); }

}  // namespace odec::kernel
