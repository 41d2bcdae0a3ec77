#include "compiler/kernel/builder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "compiler/kernel/first_iteration.h"

namespace odec::kernel {
namespace {

double value_of(const Instruction* constant) {
  return is_real(constant->type) ? constant->real : static_cast<double>(constant->integer);
}

bool is(const Instruction* value, double number) { return value->is_constant() && value_of(value) == number; }

std::optional<std::int64_t> integer_arithmetic(Op op, std::int64_t a, std::int64_t b) {
  const auto wrapping = static_cast<std::uint64_t>(a);
  switch (op) {
    case Op::negate: return -wrapping;
    case Op::add: return wrapping + b;
    case Op::subtract: return wrapping - b;
    case Op::multiply: return wrapping * b;
    case Op::divide: return b > 0 ? std::optional(a / b) : std::nullopt;
    case Op::modulo: return b > 0 ? std::optional(a % b) : std::nullopt;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::logical_not: return a == 0;
    default: return std::nullopt;
  }
}

// The operand that is also the result, if there is one.
Instruction* passed_through(const Instruction& math) {
  Instruction* const a = math.operands.front();
  Instruction* const b = math.operands.back();
  const auto by_neutral = [&](double neutral) { return is(a, neutral) ? b : is(b, neutral) ? a : nullptr; };
  const auto by_absorbing = [&](double absorbing) {
    return is(a, absorbing) ? a : is(b, absorbing) ? b : by_neutral(1 - absorbing);
  };
  switch (math.op) {
    case Op::add: return by_neutral(0);
    case Op::subtract: return is(b, 0) ? a : nullptr;
    case Op::multiply: return is_real(math.type) ? by_neutral(1) : by_absorbing(0);
    case Op::divide: return is(b, 1) ? a : nullptr;
    case Op::logical_and: return by_absorbing(0);
    case Op::logical_or: return by_absorbing(1);
    case Op::select: return is(a, 1) || math.operands[1] == b ? math.operands[1] : is(a, 0) ? b : nullptr;
    default: return nullptr;
  }
}

bool is_uniform(const Instruction& instruction) {
  switch (instruction.code) {
    case Opcode::declare:
    case Opcode::parameter: return instruction.uniform;
    case Opcode::count_lanes: return true;
    case Opcode::lanes_before:
    case Opcode::atomic: return false;
    default: return std::ranges::all_of(instruction.operands, &Instruction::uniform);
  }
}

}  // namespace

int size_in_bytes(Type type) {
  if (type == Type::i64 || type == Type::f64) return 8;
  return type == Type::i32 || type == Type::f32 ? 4 : 1;
}

std::uint64_t Builder::ByValue::operator()(const Instruction* instruction) const {
  const ankerl::unordered_dense::hash<std::uint64_t> mix;
  std::uint64_t hash = mix(instruction->integer ^ std::bit_cast<std::uint64_t>(instruction->real));
  for (const Instruction* operand : instruction->operands) hash = mix(hash + operand->number);
  return mix(hash + static_cast<int>(instruction->op));
}

bool Builder::ByValue::operator()(const Instruction* a, const Instruction* b) const {
  return a->code == b->code && a->type == b->type && a->op == b->op && a->integer == b->integer &&
         std::bit_cast<std::uint64_t>(a->real) == std::bit_cast<std::uint64_t>(b->real) &&
         a->operands == b->operands;
}

Builder::Builder(std::string name, size_t argument_bytes, const Layout& layout) : scopes_{{&kernel_.body}} {
  kernel_.name = std::move(name);
  kernel_.argument_bytes = argument_bytes;
  kernel_.layout = layout;
}

Instruction* Builder::constant(Type type, double value) {
  if (!is_real(type)) return integer(type, static_cast<std::int64_t>(value));
  return add({.code = Opcode::constant,
              .type = type,
              .real = type == Type::f32 ? static_cast<float>(value) : value});
}

Instruction* Builder::integer(Type type, std::int64_t value) {
  return add({.code = Opcode::constant,
              .type = type,
              .integer = type == Type::i32 ? static_cast<std::int32_t>(value) : value});
}

Instruction* Builder::table(Type type, std::vector<double> entries) {
  // A NaN has no place in the order of the map.
  if (std::ranges::any_of(entries, [](double entry) { return std::isnan(entry); }))
    return add({.code = Opcode::table, .type = type, .entries = std::move(entries)});
  Instruction*& known = tables_[{type, entries}];
  if (!known) known = add({.code = Opcode::table, .type = type, .entries = std::move(entries)});
  return known;
}

Instruction* Builder::fold_constants(const Instruction& instruction) {
  Instruction* const a = instruction.operands.front();
  if (instruction.code == Opcode::convert) {
    const bool stays_integer = !is_real(a->type) && !is_real(instruction.type);
    return stays_integer ? integer(instruction.type, a->integer) : constant(instruction.type, value_of(a));
  }
  if (instruction.code != Opcode::math) return nullptr;
  if (!is_real(a->type)) {
    const auto result = integer_arithmetic(instruction.op, a->integer, instruction.operands.back()->integer);
    return result ? integer(instruction.type, *result) : nullptr;
  }
  symbolic::OperandValues values{};
  std::ranges::transform(instruction.operands, values.begin(), value_of);
  return constant(instruction.type, symbolic::info(instruction.op).evaluate(values));
}

Instruction* Builder::fold(const Instruction& instruction) {
  const auto& operands = instruction.operands;
  if (operands.empty()) return nullptr;
  if (instruction.code == Opcode::convert && operands[0]->type == instruction.type) return operands[0];
  if (instruction.code == Opcode::lookup && operands[1]->is_constant())
    return constant(instruction.type, operands[0]->entries.at(operands[1]->integer));
  if (instruction.code == Opcode::math)
    if (Instruction* const same = passed_through(instruction)) return same;
  return std::ranges::all_of(operands, &Instruction::is_constant) ? fold_constants(instruction) : nullptr;
}

// What can fault stays inside, since the loop may have no iterations.
bool Builder::is_loop_invariant(const Instruction& instruction) const {
  const bool can_fault =
      instruction.code == Opcode::lookup ||
      (!is_real(instruction.type) && (instruction.op == Op::divide || instruction.op == Op::modulo));
  const auto is_outside = [&](const Instruction* value) {
    return value->depth + (value->code == Opcode::for_ ? 2 : 1) < std::ssize(scopes_);
  };
  return scopes_.back().is_loop && instruction.is_pure() && !instruction.is_anywhere() && !can_fault &&
         std::ranges::all_of(instruction.operands, is_outside);
}

Instruction* Builder::add(Instruction instruction) {
  if (Instruction* const folded = fold(instruction)) return folded;
  instruction.uniform = is_uniform(instruction);

  const bool is_shared = instruction.is_pure() && instruction.code != Opcode::table;
  if (is_shared)
    if (const auto found = values_.find(&instruction); found != values_.end()) return *found;

  const bool moves_out = is_loop_invariant(instruction);
  instruction.depth = instruction.is_anywhere() ? 0 : std::ssize(scopes_) - (moves_out ? 2 : 1);
  RegionScope& scope = scopes_[instruction.depth];
  Instruction* const added = kernel_.own(std::move(instruction));
  if (!added->is_anywhere()) scope.region->insert(scope.region->end() - (moves_out ? 1 : 0), added);
  if (is_shared) {
    values_.insert(added);
    scope.values.push_back(added);
  }
  return added;
}

std::vector<Instruction*> Builder::declared() const {
  std::vector<Instruction*> storage = *scopes_.back().region;
  std::erase_if(storage, [](const Instruction* instruction) { return instruction->code != Opcode::declare; });
  return storage;
}

void Builder::fill(Region& region, const std::function<void()>& record, bool is_loop) {
  scopes_.push_back({&region, is_loop});
  record();
  for (Instruction* value : scopes_.back().values) values_.erase(value);
  scopes_.pop_back();
}

std::vector<Instruction*> Builder::declared_by(const std::function<void()>& record) {
  const Region& region = *scopes_.back().region;
  const auto before = std::ssize(region);
  record();
  std::vector<Instruction*> declared(region.begin() + before, region.end());
  std::erase_if(declared, [](const Instruction* added) { return added->code != Opcode::declare; });
  return declared;
}

Kernel Builder::finish() && {
  verify(kernel_);
  prune(kernel_);
  sink(kernel_);
  if (layout().rolls_stages) hand_over_to_first_iterations(kernel_);
  return std::move(kernel_);
}

}  // namespace odec::kernel
