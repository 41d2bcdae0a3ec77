#include "compiler/kernel/first_iteration.h"

#include <algorithm>
#include <climits>
#include <map>
#include <ranges>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace odec::kernel {
namespace {

using InstructionSet = std::unordered_set<const Instruction*>;

// Fewer values stay in registers anyway.
constexpr size_t least_values = 24;
// A stretch holds so many in registers until its end. ptxas would turn a much shorter branch into predicated
// stores, which every iteration has to issue.
constexpr size_t values_in_stretch = 16;

bool is_zero(const Instruction* value) { return value->is_constant() && value->integer == 0; }

bool is_for_first_iteration(const Instruction& branch, const Instruction& loop) {
  if (branch.code != Opcode::if_ || !branch.other.empty() || !is_zero(loop.operands[0])) return false;
  const Instruction& condition = *branch.operands[0];
  return condition.op == Op::equal && condition.operands[0] == &loop && is_zero(condition.operands[1]);
}

InstructionSet operands_in(const Region& region) {
  InstructionSet operands;
  walk(region, [&](const Instruction& user) { operands.insert_range(user.operands); });
  return operands;
}

// Moves the work of the branch that needs only what is in registers at the end of one stretch to that place.
// A gate's rate then hands over its two derivatives, and not the eight values that they come from.
class EarlyWork {
 public:
  EarlyWork(Kernel& kernel, const std::vector<Region>& stretches, const InstructionSet& short_lived)
      : kernel_(kernel), moved_(stretches.size()) {
    for (int i = 0; i < std::ssize(stretches); ++i)
      for (Instruction* value : stretches[i]) {
        lives_[value] = {i, short_lived.contains(value) ? i : INT_MAX};
        for (const Instruction* operand : operands_in({value}))
          if (short_lived.contains(operand)) lives_[operand].last = i;
      }
  }

  // Returns what goes to the end of each stretch.
  std::vector<Region> take_from(Region& branch) && {
    walk(branch, [&](const Instruction& each) { lives_[&each] = {INT_MAX, 0}; });
    for (const Instruction* value : branch)
      if (value->is_pure() && (is_real(value->type) || value->type == Type::boolean)) note_life(*value);
    choose_early(branch);
    std::erase_if(branch, [&](const Instruction* value) { return early_.contains(value); });
    // A user may itself be copied to another stretch, so none changes until all copies are made.
    std::vector<std::pair<Instruction**, Instruction*>> changes;
    walk(branch, [&](Instruction& user) {
      for (Instruction*& operand : user.operands)
        if (early_.contains(operand)) changes.emplace_back(&operand, copy_to(lives_[operand].first, operand));
    });
    for (const auto& [operand, copy] : changes) *operand = copy;
    return std::move(moved_);
  }

 private:
  // The stretches at whose ends a value is in registers, or could be computed from those that are.
  struct Life {
    int first = 0;
    int last = INT_MAX;
  };

  void note_life(const Instruction& value) {
    Life life;
    for (const Instruction* operand : value.operands)
      life = {std::max(life.first, lives_[operand].first), std::min(life.last, lives_[operand].last)};
    lives_[&value] = life;
    if (life.first <= life.last) movable_.insert(&value);
  }

  // A result stays in the branch if its operands are no more to hand over than it is, each shared among its
  // users.
  void choose_early(const Region& branch) {
    std::unordered_map<const Instruction*, int> users;
    walk(branch, [&](const Instruction& user) {
      for (const Instruction* operand : user.operands) ++users[operand];
    });
    InstructionSet needed;
    for (Instruction* value : std::views::reverse(branch)) {
      double added = 0;
      for (const Instruction* operand : value->operands)
        if (lives_[operand].last < INT_MAX && !needed.contains(operand)) added += 1.0 / users[operand];
      const bool stays = needed.contains(value) && (added <= 1 || value->type == Type::boolean);
      if (movable_.contains(value) && lives_[value].last < INT_MAX && !stays)
        early_.insert(value);
      else
        needed.merge(operands_in({value}));
    }
  }

  Instruction* copy_to(int stretch, Instruction* value) {
    if (!movable_.contains(value)) return value;
    Instruction*& copy = copies_[{stretch, value}];
    if (copy) return copy;
    copy = kernel_.own(*value);
    for (Instruction*& operand : copy->operands) operand = copy_to(stretch, operand);
    return moved_[stretch].emplace_back(copy);
  }

  Kernel& kernel_;
  std::unordered_map<const Instruction*, Life> lives_;
  InstructionSet movable_, early_;
  std::map<std::pair<int, const Instruction*>, Instruction*> copies_;
  std::vector<Region> moved_;
};

class HandOver {
 public:
  HandOver(Kernel& kernel, Instruction& loop, Instruction& branch)
      : kernel_(kernel), loop_(loop), branch_(branch) {
    const auto place = std::ranges::find(loop.body, &branch);
    before_.assign(loop.body.begin(), place);
    after_.assign(place + 1, loop.body.end());
    find_wanted();
  }

  void apply() {
    if (wanted_.size() < least_values) return;
    const std::vector<Region> stretches = cut_into_stretches();
    const std::vector<Region> early = EarlyWork(kernel_, stretches, short_lived_).take_from(branch_.body);
    before_.clear();
    for (size_t i = 0; i < stretches.size(); ++i)
      for (const Region* part : {&stretches[i], &early[i]}) before_.append_range(*part);
    find_wanted();

    for (size_t i = 0; i < stretches.size(); ++i) {
      body_.append_range(stretches[i]);
      stores_ = early[i];
      for (const Region* part : {&stretches[i], &early[i]})
        for (Instruction* value : *part)
          if (wanted_.contains(value)) is_recomputed(*value) ? recompute(*value) : store(*value);
      flush();
    }
    walk(branch_.body, [&](Instruction& user) { use_copies(user); });
    load_where_needed();
    body_.push_back(&branch_);
    body_.append_range(after_);
    loop_.body = std::move(body_);
  }

 private:
  // What the branch needs and would otherwise be dead by then.
  void find_wanted() {
    wanted_.clear();
    InstructionSet written, needed = operands_in(branch_.body);
    walk(loop_.body, [&](const Instruction& each) {
      if (each.code == Opcode::write) written.insert(each.operands[0]);
    });
    const InstructionSet lives_on = operands_in(after_);
    for (const Instruction* value : std::views::reverse(before_)) {
      const bool varies =
          value->code == Opcode::read ? written.contains(value->operands[0]) : value->is_pure();
      if (!varies || value->uniform || lives_on.contains(value)) continue;
      short_lived_.insert(value);
      if (!needed.contains(value)) continue;
      if (value->type == Type::boolean && value->is_pure())
        needed.insert_range(value->operands);
      else if (!is_real(value->type))
        continue;
      wanted_.insert(value);
    }
  }

  std::vector<Region> cut_into_stretches() const {
    std::vector<Region> stretches(1);
    size_t held = 0;
    for (Instruction* value : before_) {
      const bool is_held = wanted_.contains(value) && !is_recomputed(*value);
      if (is_held && ++held % values_in_stretch == 0) stretches.emplace_back();
      stretches.back().push_back(value);
    }
    return stretches;
  }

  bool is_recomputed(const Instruction& value) const {
    const auto is_at_hand = [&](const Instruction* operand) {
      return wanted_.contains(operand) || !short_lived_.contains(operand);
    };
    return value.type == Type::boolean ||
           (value.code == Opcode::math && traits(value.op).cost <= symbolic::Cost::instruction &&
            std::ranges::all_of(value.operands, is_at_hand));
  }

  Instruction* make(Instruction instruction) { return kernel_.own(std::move(instruction)); }

  void use_copies(Instruction& user) const {
    for (Instruction*& operand : user.operands)
      if (const auto copy = copies_.find(operand); copy != copies_.end()) operand = copy->second;
  }

  void recompute(const Instruction& value) {
    Instruction* const copy = make(value);
    use_copies(*copy);
    pending_.insert(copies_[&value] = copy);
  }

  // The counter is 0, but as part of an index it keeps the array out of the registers.
  void store(Instruction& value) {
    Instruction*& array = arrays_[value.type];
    if (!array) body_.insert(body_.begin(), array = make({.code = Opcode::declare, .type = value.type}));
    Instruction* const place =
        make({.code = Opcode::constant, .type = loop_.type, .integer = array->integer++, .uniform = true});
    const auto index = [&] {
      return make({.code = Opcode::math,
                   .type = loop_.type,
                   .operands = {&loop_, place},
                   .op = Op::add,
                   .uniform = true});
    };
    Instruction *const to = index(), *const from = index();
    stores_.insert(stores_.end(), {to, make({.code = Opcode::write, .operands = {array, to, &value}})});
    copies_[&value] = make({.code = Opcode::read, .type = value.type, .operands = {array, from}});
    pending_.insert({from, copies_[&value]});
  }

  void flush() {
    if (stores_.empty()) return;
    body_.push_back(make(*branch_.operands[0]));
    body_.push_back(
        make({.code = Opcode::if_, .operands = {body_.back()}, .body = std::exchange(stores_, {})}));
  }

  void load_where_needed() {
    Region region;
    for (Instruction* user : branch_.body) {
      walk({user}, [&](const Instruction& inner) { add_operands(inner, region); });
      region.push_back(user);
    }
    branch_.body = std::move(region);
  }

  void add_operands(const Instruction& user, Region& region) {
    for (Instruction* operand : user.operands) {
      if (pending_.erase(operand) == 0) continue;
      add_operands(*operand, region);
      region.push_back(operand);
    }
  }

  Kernel& kernel_;
  Instruction& loop_;
  Instruction& branch_;
  Region before_, after_;  // the branch, in the loop's body
  InstructionSet short_lived_, wanted_;

  Region body_, stores_;
  std::unordered_map<Type, Instruction*> arrays_;
  std::unordered_map<const Instruction*, Instruction*> copies_;
  InstructionSet pending_;  // made for the branch, but not yet placed in it
};

}  // namespace

void hand_over_to_first_iterations(Kernel& kernel) {
  walk(kernel.body, [&](Instruction& loop) {
    if (loop.code != Opcode::for_) return;
    const auto branch = std::ranges::find_if(
        loop.body, [&](const Instruction* each) { return is_for_first_iteration(*each, loop); });
    if (branch != loop.body.end()) HandOver(kernel, loop, **branch).apply();
  });
}

}  // namespace odec::kernel
