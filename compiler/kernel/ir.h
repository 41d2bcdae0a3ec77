// The kernel IR: what one lane does, in structured control flow. A lane is a GPU thread or one element of a
// CPU vector; the lanes that execute together are a group. The IR is the same for every target.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compiler/kernel/layout.h"
#include "compiler/symbolic/op.h"

namespace odec::kernel {

using symbolic::Op;

enum class Type { none, boolean, i8, i32, i64, f32, f64 };

inline bool is_real(Type type) { return type == Type::f32 || type == Type::f64; }
int size_in_bytes(Type type);

// The operands follow each name.
enum class Opcode {
  // These belong to no region, and can be used anywhere.
  constant,
  table,     // constants that `lookup` reads
  argument,  // the kernel's argument at byte offset `integer`; not inside a routine

  // Without effects.
  math,  // as `op` says; integers have the arithmetic that truncates, comparisons, min, max and select
  convert,
  reinterpret,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,          // fills with zeros
  estimate_reciprocal,  // the estimates are good to 1%, for step control
  estimate_log2,
  estimate_exp2,
  lookup,  // table, index
  group_index,
  lane_count,

  // Across a group, where all its lanes are active.
  count_lanes,   // condition
  lanes_before,  // condition: in how many lower lanes it holds
  group_add,     // address, amount: one atomic addition for the group; gives the value from before

  // Across a team.
  team_reduce,  // value: combines, as `op` says, what each thread accumulated in an independent loop

  // A lane's own storage.
  declare,    // `integer` elements; see fast_memory.h for `real`
  parameter,  // an array that a routine is given
  read,       // storage, index
  write,      // storage, index, value

  // Device memory.
  load,        // address, index
  load_fresh,  // address, index: sees what the host writes during the launch
  store,       // address, index, value
  atomic,      // address, index, value: add, min or max, as `op` says

  if_,      // condition; `body`, else `other`
  while_,   // condition, which `other` computes before each iteration of `body`
  for_,     // begin, end; is itself the counter in `body`
  routine,  // its parameters are the first instructions of `body`; it can use storage declared before it
  call,     // routine, arrays
};

struct Instruction;
using Region = std::vector<Instruction*>;

struct Instruction {
  Opcode code;
  Type type = Type::none;
  std::vector<Instruction*> operands;
  Op op = Op::constant;
  std::int64_t integer = 0;
  double real = 0;
  bool uniform = false;         // the same in all lanes of a group
  bool is_independent = false;  // of a for_: no iteration reads what another writes
  int number = 0;               // its place in Kernel::instructions
  int depth = 0;                // of its region
  Region body;
  Region other;
  std::vector<double> entries;  // of a table

  bool is_constant() const { return code == Opcode::constant; }
  bool is_anywhere() const { return code <= Opcode::argument; }
  bool is_pure() const { return code <= Opcode::lane_count; }
};

struct Kernel {
  std::string name;
  size_t argument_bytes = 0;
  Layout layout;
  Region body;
  std::vector<std::unique_ptr<Instruction>> instructions;  // owns them, so a kernel can only be moved

  Instruction* own(Instruction instruction) {
    instruction.number = static_cast<int>(instructions.size());
    return instructions.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
  }
};

// A value for each of a kernel's instructions.
template <class T>
class InstructionMap {
 public:
  explicit InstructionMap(const Kernel& kernel) : values_(kernel.instructions.size()) {}

  decltype(auto) operator[](const Instruction* instruction) { return values_[instruction->number]; }
  decltype(auto) operator[](const Instruction* instruction) const { return values_[instruction->number]; }

 private:
  std::vector<T> values_;
};

// Visits every instruction of a region and of those within it, in program order.
template <class Visit>
void walk(const Region& region, const Visit& visit) {
  for (Instruction* instruction : region) {
    visit(*instruction);
    walk(instruction->body, visit);
    walk(instruction->other, visit);
  }
}

// Dead code elimination: removes what no store to device memory depends on.
void prune(Kernel& kernel);

// Code sinking: moves what only one arm of a branch needs into it. The kernel must be pruned.
void sink(Kernel& kernel);

// Fails with an internal error where a value is used outside its region, or where something that must be
// the same in all lanes is not.
void verify(const Kernel& kernel);

std::string print(const Kernel& kernel);

}  // namespace odec::kernel
