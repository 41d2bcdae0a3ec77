#include <unordered_map>

#include "compiler/kernel/ir.h"
#include "compiler/support/errors.h"

namespace odec::kernel {
namespace {

struct Place {
  int divergence = 0;  // how many enclosing branches and loops the lanes can take differently
  const Instruction* routine = nullptr;
};

class Verifier {
 public:
  // `last_use` is a value that must be in scope at the region's end.
  void check(const Region& region, Place place, const Instruction* last_use = nullptr) {
    for (const Instruction* instruction : region) {
      if (instruction->code != Code::while_)
        for (const Instruction* operand : instruction->operands) check_use(operand, place);
      check_lanes(*instruction, place);
      in_scope_[instruction] = place;
      check_regions(*instruction, place);
      if (instruction->code == Code::for_) in_scope_.erase(instruction);
    }
    if (last_use) check_use(last_use, place);
    for (const Instruction* instruction : region) in_scope_.erase(instruction);
  }

 private:
  void check_use(const Instruction* value, Place place) const {
    ensure(value->code != Code::argument || !place.routine, "a routine uses an argument of the kernel");
    if (value->is_anywhere()) return;
    const auto found = in_scope_.find(value);
    ensure(found != in_scope_.end(), "a value is used outside its region");
    ensure(found->second.routine == place.routine || value->code == Code::declare ||
               value->code == Code::routine,
           "a routine uses a value from outside");
  }

  void check_lanes(const Instruction& instruction, Place place) const {
    const auto& operands = instruction.operands;
    switch (instruction.code) {
      case Code::group_add: ensure(instruction.uniform, "group_add differs between lanes"); [[fallthrough]];
      case Code::count_lanes:
      case Code::lanes_before: ensure(place.divergence == 0, "a group operation where lanes diverge"); break;
      case Code::write:
        ensure(!operands[0]->uniform ||
                   (operands[2]->uniform && in_scope_.at(operands[0]).divergence == place.divergence),
               "the lanes write different values to a uniform variable");
        [[fallthrough]];
      case Code::read:
      case Code::lookup: ensure(operands[1]->uniform, "an index differs between lanes"); break;
      case Code::for_: ensure(instruction.uniform, "the bounds of a loop differ between lanes"); break;
      default: break;
    }
  }

  void check_regions(const Instruction& instruction, Place place) {
    const bool is_routine = instruction.code == Code::routine;
    if (is_routine) place.routine = &instruction;
    if (is_routine || (!instruction.operands.empty() && !instruction.operands[0]->uniform))
      ++place.divergence;
    check(instruction.other, place, instruction.code == Code::while_ ? instruction.operands[0] : nullptr);
    check(instruction.body, place);
  }

  std::unordered_map<const Instruction*, Place> in_scope_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier().check(kernel.body, {}); }

}  // namespace odec::kernel
