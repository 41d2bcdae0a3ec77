#include "compiler/numerics/linear/distinct_values.h"

#include <cmath>
#include <set>

namespace odec::numerics {
namespace {

struct ScaledValue {
  double factor;
  Instruction* core;
};

bool is_operation(const Instruction* value, Op op) { return value->code == Opcode::math && value->op == op; }

ScaledValue without_sign(ScaledValue value) {
  while (is_operation(value.core, Op::negate)) value = {-value.factor, value.core->operands[0]};
  return value;
}

// One factor at most, so that putting it back gives the same bits.
ScaledValue without_literal(Real value) {
  const auto [sign, product] = without_sign({1, value.instruction()});
  if (is_operation(product, Op::multiply))
    for (const int side : {0, 1})
      if (product->operands[side]->is_constant())
        return without_sign({sign * product->operands[side]->real, product->operands[1 - side]});
  return {sign, product};
}

}  // namespace

void DistinctValues::share_multiples(std::span<const Real> values) {
  std::set<const Instruction*> seen;
  for (const Real value : values)
    if (seen.insert(without_sign({1, value.instruction()}).core).second)
      ++multiples_[without_literal(value).core];
}

bool DistinctValues::is_shared(Real value) const {
  const auto found = multiples_.find(without_literal(value).core);
  return found != multiples_.end() && (value.constant() || found->second > 1);
}

void DistinctValues::set(size_t number, Real value) {
  if (value.constant()) {
    values_[number] = {*value.constant()};
    return;
  }
  ScaledValue kept = without_literal(value);
  if (multiples_[kept.core] < 2) kept = without_sign({1, value.instruction()});
  const auto [found, is_new] = places_.try_emplace(kept.core, places_.size());
  if (is_new) array_.set(found->second, Real(array_.builder(), kept.core));
  values_[number] = {kept.factor, found->second};
}

void DistinctValues::trim() const {
  if (array_.storage()->depth > 0) array_.storage()->integer = std::ssize(places_);
}

Real DistinctValues::get(size_t number, Reads& reads) const {
  const auto [factor, place] = values_.at(number);
  if (!place) return real(array_.builder(), array_.type(), factor);
  if (!reads.contains(*place)) reads[*place] = array_[*place];
  const Real magnitude = std::abs(factor) * reads.at(*place);
  return std::signbit(factor) ? -magnitude : magnitude;
}

}  // namespace odec::numerics
