// Which arrays a team keeps in its threads' registers, and which thread has which element.
//
// Elements are dealt out in blocks, and an iteration of an independent loop runs in the thread that has the
// element it writes (the owner computes). A read whose indices are known at compile time is then a register
// of that thread, or a shuffle from another. With long blocks, a stencil needs shuffles only at their ends.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "compiler/kernel/ir.h"

namespace odec::codegen {

inline bool is_access(const kernel::Instruction& instruction) {
  return instruction.code == kernel::Opcode::read || instruction.code == kernel::Opcode::write;
}

// A set of a team's threads, with a bit for each rank.
using Ranks = std::uint32_t;

// A register of another thread: of the one at `rank`, or so many further on round the team.
struct RemoteSlot {
  int slot = 0;
  int rank = 0;
  bool is_relative = false;

  bool is_own() const { return is_relative && rank == 0; }
  auto operator<=>(const RemoteSlot&) const = default;
};

struct Route {
  RemoteSlot source;
  Ranks readers = 0;
};

class Distribution {
 public:
  using Arrays = std::unordered_set<const kernel::Instruction*>;

  Distribution() = default;  // of nothing
  Distribution(const kernel::Kernel& kernel, int team_size, const Arrays& in_memory);

  bool has(const kernel::Instruction* array) const { return arrays_.contains(array); }
  int block() const { return block_; }
  // A thread's registers for an array are its slots.
  int slots(std::int64_t elements) const;
  RemoteSlot owner(std::int64_t element) const;

  // A loop that reaches distributed arrays has a round for each slot.
  int rounds(const kernel::Instruction& loop) const { return slots(end_of(loop) + offsets_.at(&loop)); }
  std::int64_t counter(const kernel::Instruction& loop, int round, int rank) const;
  Ranks workers(const kernel::Instruction& loop, int round) const;
  // Whether an instruction is a read within such a loop, of other elements than those in the round's slot.
  bool is_routed(const kernel::Instruction& read) const { return routed_.contains(&read); }
  std::vector<Route> routes(const kernel::Instruction& read, int round) const;

 private:
  struct Access {
    const kernel::Instruction* instruction;
    const kernel::Instruction* loop;    // the independent one that it is in, or null
    std::vector<std::int64_t> indices;  // in each iteration
  };
  using Accesses = std::unordered_map<const kernel::Instruction*, std::vector<Access>>;

  static std::int64_t end_of(const kernel::Instruction& loop) { return loop.operands[1]->integer; }
  Accesses find_static_accesses(const kernel::Kernel& kernel, Arrays excluded);
  void note_loop(const kernel::Instruction& loop, Accesses& accesses, Arrays& excluded);
  double share_of(const kernel::Instruction* loop) const;
  int busy_rounds(const kernel::Instruction& loop) const;
  double cost_in_registers(const std::vector<Access>& accesses) const;
  double cost_in_memory(const std::vector<Access>& accesses) const;
  double cost_of_loops(const Accesses& candidates) const;

  int team_size_ = 1;
  int block_ = 1;
  Arrays arrays_;
  std::unordered_set<const kernel::Instruction*> frequent_;
  // For each independent loop, the index that it writes less its counter.
  std::unordered_map<const kernel::Instruction*, std::int64_t> offsets_;
  std::unordered_map<const kernel::Instruction*, Access> routed_;
};

}  // namespace odec::codegen
