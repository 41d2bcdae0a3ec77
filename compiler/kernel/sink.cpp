#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/kernel/ir.h"

namespace odec::kernel {
namespace {

// `last_use` is a value that is needed at the region's end.
void sink_within(Region& region, const Instruction* last_use) {
  // The one region that needs a value, as far as is known.
  std::unordered_map<const Instruction*, Region*> homes;
  const auto needs = [&](Region* user, const Instruction& instruction) {
    for (const Instruction* operand : instruction.operands)
      if (const auto [home, is_new] = homes.try_emplace(operand, user); !is_new && home->second != user)
        home->second = &region;
  };
  homes[last_use] = &region;

  std::unordered_map<Region*, Region> arrivals;  // last first
  std::vector<Region*> destinations;
  for (Instruction* instruction : std::views::reverse(region)) {
    Region* const home = instruction->is_pure() ? homes.at(instruction) : &region;
    if (!arrivals.contains(home)) destinations.push_back(home);
    arrivals[home].push_back(instruction);
    needs(home, *instruction);
    for (Region* inner : {&instruction->body, &instruction->other})
      walk(*inner,
           [&](const Instruction& user) { needs(instruction->code == Opcode::if_ ? inner : &region, user); });
  }
  region.clear();
  for (Region* home : destinations)
    home->insert(home->begin(), arrivals[home].rbegin(), arrivals[home].rend());

  for (Instruction* instruction : region) {
    if (!instruction->body.empty()) sink_within(instruction->body, nullptr);
    if (!instruction->other.empty())
      sink_within(instruction->other,
                  instruction->code == Opcode::while_ ? instruction->operands[0] : nullptr);
  }
}

}  // namespace

void sink(Kernel& kernel) { sink_within(kernel.body, nullptr); }

}  // namespace odec::kernel
