#include <optional>

#include "compiler/kernel/ir.h"
#include "compiler/support/errors.h"

namespace odec::kernel {
namespace {

struct Nesting {
  int divergence = 0;  // how many enclosing branches and loops the lanes can take differently
  const Instruction* routine = nullptr;
};

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : in_scope_(kernel) {}

  // `last_use` is a value that must be in scope at the region's end.
  void check(const Region& region, Nesting nesting, const Instruction* last_use = nullptr) {
    for (const Instruction* instruction : region) {
      if (instruction->code != Opcode::while_)
        for (const Instruction* operand : instruction->operands) check_use(operand, nesting);
      check_lanes(*instruction, nesting);
      in_scope_[instruction] = nesting;
      check_regions(*instruction, nesting);
      if (instruction->code == Opcode::for_) in_scope_[instruction].reset();
    }
    if (last_use) check_use(last_use, nesting);
    for (const Instruction* instruction : region) in_scope_[instruction].reset();
  }

 private:
  void check_use(const Instruction* value, Nesting nesting) const {
    ensure(value->code != Opcode::argument || !nesting.routine, "a routine uses an argument of the kernel");
    if (value->is_anywhere()) return;
    const std::optional<Nesting>& found = in_scope_[value];
    ensure(found.has_value(), "a value is used outside its region");
    ensure(found.value().routine == nesting.routine || value->code == Opcode::declare ||
               value->code == Opcode::routine,
           "a routine uses a value from outside");
  }

  void check_lanes(const Instruction& instruction, Nesting nesting) const {
    const auto& operands = instruction.operands;
    switch (instruction.code) {
      case Opcode::group_add: ensure(instruction.uniform, "group_add differs between lanes"); [[fallthrough]];
      case Opcode::count_lanes:
      case Opcode::lanes_before:
        ensure(nesting.divergence == 0, "a group operation where lanes diverge");
        break;
      case Opcode::write:
        ensure(!operands[0]->uniform ||
                   (operands[2]->uniform && in_scope_[operands[0]].value().divergence == nesting.divergence),
               "the lanes write different values to a uniform variable");
        [[fallthrough]];
      case Opcode::read:
        ensure(operands[1]->uniform || (!operands[0]->uniform && operands[0]->type != Type::boolean),
               "an index differs between lanes, and its array is uniform or of conditions");
        break;
      case Opcode::for_: ensure(instruction.uniform, "the bounds of a loop differ between lanes"); break;
      default: break;
    }
  }

  void check_regions(const Instruction& instruction, Nesting nesting) {
    const bool is_routine = instruction.code == Opcode::routine;
    if (is_routine) nesting.routine = &instruction;
    if (is_routine || (!instruction.operands.empty() && !instruction.operands[0]->uniform))
      ++nesting.divergence;
    check(instruction.other, nesting, instruction.code == Opcode::while_ ? instruction.operands[0] : nullptr);
    check(instruction.body, nesting);
  }

  InstructionMap<std::optional<Nesting>> in_scope_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check(kernel.body, {}); }

}  // namespace odec::kernel
