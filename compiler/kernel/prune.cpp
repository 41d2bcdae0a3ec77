// Marks what the stores to device memory need, through operands, enclosing control flow and the writes to
// any storage that is read, then drops the rest.
#include "compiler/kernel/ir.h"

namespace odec::kernel {
namespace {

using Needs = InstructionMap<std::vector<const Instruction*>>;

// Storage needs whatever can write it.
Needs indirect_needs(const Kernel& kernel) {
  Needs needs(kernel);
  walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Opcode::write) needs[instruction.operands[0]].push_back(&instruction);
    if (instruction.code != Opcode::call) return;
    const Instruction* routine = instruction.operands[0];
    needs[routine].push_back(&instruction);
    for (size_t i = 1; i < instruction.operands.size(); ++i) {
      needs[instruction.operands[i]].push_back(&instruction);
      needs[&instruction].push_back(routine->body[i - 1]);
    }
  });
  return needs;
}

void keep_only(Region& region, const InstructionMap<bool>& live) {
  std::erase_if(region, [&](const Instruction* instruction) { return !live[instruction]; });
  for (Instruction* instruction : region) {
    keep_only(instruction->body, live);
    keep_only(instruction->other, live);
  }
}

}  // namespace

void prune(Kernel& kernel) {
  const Needs needs = indirect_needs(kernel);
  InstructionMap<const Instruction*> enclosing(kernel);
  InstructionMap<bool> live(kernel);
  std::vector<const Instruction*> pending;
  const auto mark = [&](const Instruction* instruction) {
    if (!instruction || live[instruction]) return;
    live[instruction] = true;
    pending.push_back(instruction);
  };
  walk(kernel.body, [&](const Instruction& instruction) {
    for (const Region* region : {&instruction.body, &instruction.other})
      for (const Instruction* inner : *region) enclosing[inner] = &instruction;
    const Opcode code = instruction.code;
    if (code == Opcode::store || code == Opcode::atomic || code == Opcode::group_add) mark(&instruction);
  });
  while (!pending.empty()) {
    const Instruction* instruction = pending.back();
    pending.pop_back();
    for (const Instruction* operand : instruction->operands) mark(operand);
    mark(enclosing[instruction]);
    for (const Instruction* needed : needs[instruction]) mark(needed);
  }
  keep_only(kernel.body, live);
}

}  // namespace odec::kernel
