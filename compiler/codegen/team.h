// What the threads of a team do together: they divide independent loops, reach one another's registers as the
// Distribution says, and wait for one another around what they share in memory.
#pragma once

#include <map>
#include <optional>

#include "compiler/codegen/scalar_emitter.h"
#include "compiler/codegen/storage.h"

namespace odec::codegen {

class Team {
 public:
  Team(IrBuilder& ir, const Target& target, const Storage& storage, ScalarEmitter& scalars)
      : ir_(ir),
        target_(target),
        storage_(storage),
        distribution_(storage.distribution()),
        scalars_(scalars) {}

  // Whether its threads wait or shuffle within this branch or loop.
  bool cooperates_in(const kernel::Instruction& control) const;
  // Of the independent loop that is being emitted, if there is one.
  std::optional<int> round() const { return round_; }

  void emit_loop(const kernel::Instruction& loop);
  llvm::Value* reduce(kernel::Op op, llvm::Value* own) const;
  // A distributed array's element, outside a loop.
  llvm::Value* read(const kernel::Instruction& access) const;
  void write(const kernel::Instruction& access) const;

  // A second barrier is left out unless the use of memory has been noted since the first.
  void synchronise();
  void note_use_of_memory() { synchronised_in_ = nullptr; }

 private:
  using Fetched = std::vector<std::pair<const kernel::Instruction*, llvm::Value*>>;

  llvm::Value* is_among(Ranks ranks) const;
  llvm::Value* fetch(const kernel::Instruction* array, const RemoteSlot& source) const;
  std::vector<Fetched> fetch_routed_reads(const kernel::Instruction& loop) const;
  void emit_by_owners(const kernel::Instruction& loop, const std::vector<Fetched>& fetched);
  void emit_in_turns(const kernel::Instruction& loop);
  void emit_round(const kernel::Instruction& loop, llvm::Value* counter, llvm::Value* takes_part);

  IrBuilder& ir_;
  const Target& target_;
  const Storage& storage_;
  const Distribution& distribution_;
  ScalarEmitter& scalars_;
  std::optional<int> round_;
  const llvm::BasicBlock* synchronised_in_ = nullptr;
};

}  // namespace odec::codegen
