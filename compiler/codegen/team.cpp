#include "compiler/codegen/team.h"

#include <bit>

#include "compiler/codegen/arithmetic.h"

namespace odec::codegen {

using kernel::Instruction;
using kernel::Opcode;
using llvm::Value;

bool Team::cooperates_in(const Instruction& control) const {
  if (round_) return false;
  bool does = false;
  for (const kernel::Region* region : {&control.body, &control.other})
    walk(*region, [&](const Instruction& each) {
      does = does || each.is_independent || each.code == Opcode::team_reduce || each.code == Opcode::call ||
             (each.code == Opcode::read && storage_.is_distributed(each.operands[0])) ||
             (each.code == Opcode::write && storage_.is_in_memory(each.operands[0]));
    });
  return does;
}

void Team::synchronise() {
  if (synchronised_in_ != ir_.GetInsertBlock()) target_.team_barrier(ir_);
  synchronised_in_ = ir_.GetInsertBlock();
}

// A butterfly, which leaves the same bits in every thread.
Value* Team::reduce(kernel::Op op, Value* own) const {
  const Instruction operation{.code = Opcode::math, .op = op};
  Value* total = own;
  for (int bits = 1; bits < target_.team_size(); bits *= 2) {
    Value* const other = target_.team_shuffle(ir_, total, ir_.CreateXor(target_.team_rank(ir_), bits));
    total = emit_arithmetic(ir_, target_, operation, total->getType(), {total, other});
  }
  return total;
}

Value* Team::is_among(Ranks ranks) const {
  if (std::popcount(ranks) == target_.team_size()) return ir_.getTrue();
  return ir_.CreateIsNotNull(ir_.CreateAnd(ir_.CreateShl(ir_.getInt32(1), target_.team_rank(ir_)), ranks));
}

Value* Team::fetch(const Instruction* array, const RemoteSlot& source) const {
  auto* const slot = llvm::cast<llvm::AllocaInst>(storage_.place_of(array, nullptr, source.slot));
  Value* const own = ir_.CreateLoad(slot->getAllocatedType(), slot);
  if (source.is_own()) return own;
  Value* const rank = ir_.getInt32(source.rank);
  return target_.team_shuffle(ir_, own,
                              source.is_relative ? ir_.CreateAdd(target_.team_rank(ir_), rank) : rank);
}

Value* Team::read(const Instruction& access) const {
  return fetch(access.operands[0], distribution_.owner(access.operands[1]->integer));
}

void Team::write(const Instruction& access) const {
  const RemoteSlot owner = distribution_.owner(access.operands[1]->integer);
  Value* const place = storage_.place_of(access.operands[0], nullptr, owner.slot);
  branch(ir_, is_among(1U << owner.rank),
         [&] { ir_.CreateStore(scalars_.value(access.operands[2]), place); });
}

// For each round. A register is shuffled once, however many reads want it.
std::vector<Team::Fetched> Team::fetch_routed_reads(const Instruction& loop) const {
  std::map<std::pair<const Instruction*, RemoteSlot>, Value*> known;
  std::vector<Fetched> fetched(distribution_.rounds(loop));
  for (int round = 0; round < std::ssize(fetched); ++round) {
    for (const Instruction* read : loop.body) {
      if (!distribution_.is_routed(*read)) continue;
      Value* value = nullptr;
      for (const auto& [source, readers] : distribution_.routes(*read, round)) {
        Value*& other = known[{read->operands[0], source}];
        if (!other) other = fetch(read->operands[0], source);
        value = value ? ir_.CreateSelect(is_among(readers), other, value) : other;
      }
      fetched[round].emplace_back(read, value);
    }
  }
  return fetched;
}

// An inactive team goes through a loop on registers, since a branch around each would cost more.
void Team::emit_loop(const Instruction& loop) {
  bool uses_memory = false, uses_registers = false;
  walk(loop.body, [&](const Instruction& inner) {
    uses_memory = uses_memory || inner.code == Opcode::store;  // another thread may load it later
    if (!is_access(inner)) return;
    uses_memory = uses_memory || storage_.is_in_memory(inner.operands[0]);
    uses_registers = uses_registers || storage_.is_distributed(inner.operands[0]);
  });
  if (uses_memory) synchronise();
  if (uses_registers) {
    const std::vector<Fetched> fetched = fetch_routed_reads(loop);
    const auto rounds = [&] { emit_by_owners(loop, fetched); };
    uses_memory ? scalars_.guard(rounds) : rounds();
  } else {
    scalars_.guard([&] { emit_in_turns(loop); });
  }
  round_.reset();
  if (uses_memory) synchronise();
}

// The loop is unrolled, since registers have no addresses.
void Team::emit_by_owners(const Instruction& loop, const std::vector<Fetched>& fetched) {
  Value* const own_block = ir_.CreateMul(target_.team_rank(ir_), ir_.getInt32(distribution_.block()));
  for (int round = 0; round < std::ssize(fetched); ++round) {
    const Ranks workers = distribution_.workers(loop, round);
    if (workers == 0) continue;
    for (const auto& [read, value] : fetched[round]) scalars_.define(*read, value);
    round_ = round;
    emit_round(loop, ir_.CreateAdd(own_block, ir_.getInt32(distribution_.counter(loop, round, 0))),
               is_among(workers));
  }
}

void Team::emit_in_turns(const Instruction& loop) {
  constexpr int most_unrolled_rounds = 16;
  const int size = target_.team_size();
  const std::int64_t count = loop.operands[1]->integer;
  Value* const rank = target_.team_rank(ir_);
  round_ = 0;
  if (count > size * most_unrolled_rounds) return scalars_.emit_for(loop, rank, size);
  for (int first = 0; first < count; first += size) {
    Value* const counter = ir_.CreateNUWAdd(rank, ir_.getInt32(first));
    emit_round(loop, counter,
               first + size <= count ? ir_.getTrue() : ir_.CreateICmpSLT(counter, ir_.getInt32(count)));
  }
}

void Team::emit_round(const Instruction& loop, Value* counter, Value* takes_part) {
  scalars_.define(loop, counter);
  const auto body = [&] {
    for (const Instruction* instruction : loop.body)
      if (!distribution_.is_routed(*instruction)) scalars_.emit_scalar(*instruction);
  };
  takes_part == ir_.getTrue() ? body() : branch(ir_, takes_part, body);
}

}  // namespace odec::codegen
