#include "compiler/codegen/distribution.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace odec::codegen {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Opcode;

// Of a thread. A step has several such arrays, and 255 registers.
constexpr int most_slots = 32;
// Costs count passes through shared memory, of which a shuffle takes one too.
constexpr double operation_cost = 0.25;
constexpr double rare_share = 1.0 / 128;  // how often the loops outside a step are taken to run
constexpr int banks = 16;                 // for an f64

// The value in one iteration of `loop`, if it follows from the counter and constants.
std::optional<std::int64_t> static_value(const Instruction& value, const Instruction& loop,
                                         std::int64_t counter) {
  if (&value == &loop) return counter;
  if (is_real(value.type)) return std::nullopt;
  if (value.is_constant()) return value.integer;
  if (value.code == Opcode::lookup) {
    const auto place = static_value(*value.operands[1], loop, counter);
    return place ? std::optional<std::int64_t>(value.operands[0]->entries.at(*place)) : std::nullopt;
  }
  const bool is_exact = value.op == Op::add || value.op == Op::subtract || value.op == Op::multiply ||
                        value.op == Op::less || value.op == Op::select;
  if (value.code != Opcode::math || !is_exact) return std::nullopt;
  symbolic::OperandValues operands{};
  for (size_t i = 0; i < value.operands.size(); ++i) {
    const auto operand = static_value(*value.operands[i], loop, counter);
    if (!operand) return std::nullopt;
    operands[i] = static_cast<double>(*operand);
  }
  return static_cast<std::int64_t>(info(value.op).evaluate(operands));
}

// Empty unless all are known.
std::vector<std::int64_t> static_indices(const Instruction& access, const Instruction& loop) {
  std::vector<std::int64_t> indices;
  for (std::int64_t counter = 0; counter < loop.operands[1]->integer; ++counter) {
    const auto index = static_value(*access.operands[1], loop, counter);
    if (!index) return {};
    indices.push_back(*index);
  }
  return indices;
}

bool is_consecutive(const std::vector<std::int64_t>& indices) {
  return !indices.empty() &&
         std::ranges::adjacent_find(indices, [](auto a, auto b) { return b != a + 1; }) == indices.end();
}

// The independent loops that all lanes in a region reach alike.
void add_loops(const kernel::Region& region, std::vector<const Instruction*>& loops) {
  for (const Instruction* each : region) {
    if (each->is_independent)
      loops.push_back(each);
    else if (!each->operands.empty() && each->operands[0]->uniform)
      add_loops(each->body, loops);
  }
}

// Those of the region that has the most, which is the one with the stages of a step.
std::vector<const Instruction*> frequent_loops(const kernel::Kernel& kernel) {
  std::vector<const Instruction*> most;
  walk(kernel.body, [&](const Instruction& each) {
    std::vector<const Instruction*> loops;
    add_loops(each.body, loops);
    if (loops.size() > most.size()) most = std::move(loops);
  });
  return most;
}

}  // namespace

Distribution::Distribution(const kernel::Kernel& kernel, int team_size, const Arrays& in_memory)
    : team_size_(team_size) {
  for (const Instruction* loop : frequent_loops(kernel)) frequent_.insert(loop);
  const Accesses accesses = find_static_accesses(kernel, in_memory);
  std::set<int> blocks{1};
  for (const auto& [_, read] : routed_)
    blocks.insert(std::min<std::int64_t>((end_of(*read.loop) - 1) / team_size + 1, most_slots));

  double least_cost = INFINITY;
  int best_block = 1;
  for (const int block : blocks) {
    block_ = block;
    double cost = cost_of_loops(accesses);
    Arrays chosen;
    for (const auto& [array, own] : accesses) {
      const double in_registers = cost_in_registers(own), otherwise = cost_in_memory(own);
      if (in_registers <= otherwise) chosen.insert(array);
      cost += std::min(in_registers, otherwise);
    }
    if (cost < least_cost) std::tie(least_cost, best_block, arrays_) = std::tuple(cost, block, chosen);
  }
  block_ = best_block;
  std::erase_if(routed_, [&](const auto& entry) { return !has(entry.first->operands[0]); });
}

// Those of the arrays that may be distributed. An array with only constant indices is whole in each thread.
Distribution::Accesses Distribution::find_static_accesses(const kernel::Kernel& kernel, Arrays excluded) {
  Arrays indexed;
  walk(kernel.body, [&](const Instruction& each) {
    if (is_access(each) && !each.operands[1]->is_constant()) indexed.insert(each.operands[0]);
  });
  std::vector<const Instruction*> loops, outside;
  Arrays in_loops;
  walk(kernel.body, [&](const Instruction& each) {
    if (each.code == Opcode::parameter ||
        (each.code == Opcode::declare &&
         (!indexed.contains(&each) || each.integer > team_size_ * most_slots)))
      excluded.insert(&each);
    if (is_access(each) && !in_loops.contains(&each)) outside.push_back(&each);
    if (!each.is_independent) return;
    loops.push_back(&each);
    walk(each.body, [&](const Instruction& inner) { in_loops.insert(&inner); });
  });

  Accesses accesses;
  for (const Instruction* access : outside) {
    if (!access->operands[1]->is_constant()) excluded.insert(access->operands[0]);
    accesses[access->operands[0]].push_back({access});
  }
  for (const Instruction* loop : loops) note_loop(*loop, accesses, excluded);
  std::erase_if(accesses, [&](const auto& entry) { return excluded.contains(entry.first); });
  std::erase_if(routed_, [&](const auto& entry) { return excluded.contains(entry.first->operands[0]); });
  return accesses;
}

// The whole team shuffles before each round, so a routed read must be unconditional and come before any
// write.
void Distribution::note_loop(const Instruction& loop, Accesses& accesses, Arrays& excluded) {
  std::vector<Access> found;
  walk(loop.body, [&](const Instruction& each) {
    if (is_access(each) && !excluded.contains(each.operands[0]))
      found.push_back({&each, &loop, static_indices(each, loop)});
  });
  const auto leading = std::ranges::find_if(found, [](const Access& access) {
    return access.instruction->code == Opcode::write && is_consecutive(access.indices);
  });
  const std::int64_t offset = offsets_[&loop] = leading == found.end() ? 0 : leading->indices.front();

  Arrays written;
  for (const Access& access : found) {
    const Instruction* const array = access.instruction->operands[0];
    if (access.instruction->code == Opcode::write) written.insert(array);
    accesses[array].push_back({access.instruction, &loop});
    if (is_consecutive(access.indices) && access.indices.front() == offset) continue;
    if (access.indices.empty() || written.contains(array) ||
        !std::ranges::contains(loop.body, access.instruction) ||
        end_of(loop) + offset > team_size_ * most_slots)
      excluded.insert(array);
    else
      routed_[access.instruction] = access;
  }
}

int Distribution::slots(std::int64_t elements) const {
  const std::int64_t cycle = block_ * team_size_;
  return static_cast<int>(elements / cycle * block_ + std::min<std::int64_t>(elements % cycle, block_));
}

RemoteSlot Distribution::owner(std::int64_t element) const {
  return {static_cast<int>(element / (block_ * team_size_) * block_ + element % block_),
          static_cast<int>(element / block_ % team_size_)};
}

std::int64_t Distribution::counter(const Instruction& loop, int round, int rank) const {
  return (round / block_ * team_size_ + rank) * block_ + round % block_ - offsets_.at(&loop);
}

Ranks Distribution::workers(const Instruction& loop, int round) const {
  Ranks ranks = 0;
  for (int rank = 0; rank < team_size_; ++rank)
    if (const std::int64_t own = counter(loop, round, rank); own >= 0 && own < end_of(loop))
      ranks |= 1U << rank;
  return ranks;
}

std::vector<Route> Distribution::routes(const Instruction& read, int round) const {
  const Access& access = routed_.at(&read);
  const Ranks ranks = workers(*access.loop, round);
  std::map<RemoteSlot, Ranks> readers;
  for (int rank = 0; rank < team_size_; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    const RemoteSlot source = owner(access.indices[counter(*access.loop, round, rank)]);
    const RemoteSlot relative{source.slot, (source.rank - rank + team_size_) % team_size_, true};
    readers[read.operands[1]->is_constant() ? source : relative] |= 1U << rank;
  }
  std::vector<Route> all;
  for (const auto& [source, those] : readers) all.push_back({source, those});
  return all;
}

double Distribution::share_of(const Instruction* loop) const {
  return frequent_.contains(loop) ? 1 : rare_share;
}

int Distribution::busy_rounds(const Instruction& loop) const {
  int count = 0;
  for (int round = 0; round < rounds(loop); ++round) count += workers(loop, round) != 0;
  return count;
}

// A loop shuffles each register once, however many of its reads want it.
double Distribution::cost_in_registers(const std::vector<Access>& accesses) const {
  std::set<std::pair<const Instruction*, RemoteSlot>> shuffles;
  double cost = 0;
  for (const Access& access : accesses) {
    if (!access.loop) cost += 1;
    for (int round = 0; is_routed(*access.instruction) && round < rounds(*access.loop); ++round) {
      const std::vector<Route> all = routes(*access.instruction, round);
      if (!all.empty()) cost += share_of(access.loop) * 2 * operation_cost * (all.size() - 1);
      for (const Route& route : all)
        if (!route.source.is_own() && shuffles.emplace(access.loop, route.source).second)
          cost += share_of(access.loop);
    }
  }
  return cost;
}

double Distribution::cost_in_memory(const std::vector<Access>& accesses) const {
  double cost = 0;
  for (const Access& access : accesses)
    cost += access.loop ? share_of(access.loop) * busy_rounds(*access.loop) * std::gcd(block_, banks) : 1;
  return cost;
}

// Blocks may leave threads idle, and scatter their accesses to tables and to the arrays that are in memory
// whatever is chosen.
double Distribution::cost_of_loops(const Accesses& candidates) const {
  double cost = 0;
  for (const auto& [loop, _] : offsets_) {
    double per_round = 0;
    bool is_affected = false;
    walk(loop->body, [&](const Instruction& each) {
      if (each.code == Opcode::math && is_real(each.type)) per_round += operation_cost;
      if (each.code == Opcode::lookup && is_real(each.type)) per_round += std::min(block_, banks);
      if (!is_access(each)) return;
      if (candidates.contains(each.operands[0]))
        is_affected = true;
      else if (!each.operands[1]->is_constant())
        per_round += std::gcd(block_, banks);
    });
    if (is_affected) cost += share_of(loop) * per_round * busy_rounds(*loop);
  }
  return cost;
}

}  // namespace odec::codegen
