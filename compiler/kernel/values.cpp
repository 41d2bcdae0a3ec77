#include "compiler/kernel/values.h"

#include <cmath>

#include "compiler/support/errors.h"

namespace odec::kernel {
namespace {

template <class T>
T unary(Opcode code, Type type, StagedValue operand) {
  return {operand.builder(),
          operand.builder().add({.code = code, .type = type, .operands = {operand.instruction()}})};
}

}  // namespace

Instruction* detail::record(Builder& builder, Opcode code, Op op, std::vector<Instruction*> operands) {
  const Type type = operands.back()->type;
  for (size_t i = op == Op::select ? 1 : 0; i < operands.size(); ++i)
    ensure(operands[i]->type == type, "the operands differ in type");
  const bool is_condition = info(op).kind == symbolic::OpKind::condition;
  return builder.add(
      {.code = code, .type = is_condition ? Type::boolean : type, .operands = std::move(operands), .op = op});
}

std::optional<double> StagedValue::constant() const {
  if (!instruction_->is_constant()) return std::nullopt;
  return is_real(type()) ? instruction_->real : static_cast<double>(instruction_->integer);
}

Bool is_finite(Real a) { return abs(a) < INFINITY; }

Real estimate_reciprocal(Real a) { return unary<Real>(Opcode::estimate_reciprocal, a.type(), a); }

Real estimate_log2(Real a) {
  if (a.type() == Type::f32) return unary<Real>(Opcode::estimate_log2, Type::f32, a);
  // The number may be outside the range of an f32, so its exponent and its mantissa go separately.
  const Int high = to_int(Type::i32, bits_of(a) >> 32);
  const Real mantissa = from_bits(((high << 3) & 0x7fffff) | 0x3f800000);
  return estimate_log2(mantissa) + to_real(Type::f32, ((high >> 20) & 0x7ff) - 1023);
}

Real estimate_exp2(Real a) {
  ensure(a.type() == Type::f32, "estimate_exp2 takes an f32");
  return unary<Real>(Opcode::estimate_exp2, Type::f32, a);
}

Real to_real(Type type, Real a) { return unary<Real>(Opcode::convert, type, a); }
Real to_real(Type type, Int a) { return unary<Real>(Opcode::convert, type, a); }
Real to_real(Type type, Bool a) { return select(a, real(a.builder(), type, 1), 0); }
Int to_int(Type type, Real a) { return unary<Int>(Opcode::convert, type, a); }
Int to_int(Type type, Int a) { return unary<Int>(Opcode::convert, type, a); }
Int to_int(Type type, Bool a) { return select(a, Int(a.builder(), a.builder().integer(type, 1)), 0); }
Int bits_of(Real a) {
  return unary<Int>(Opcode::reinterpret, a.type() == Type::f32 ? Type::i32 : Type::i64, a);
}
Real from_bits(Int a) {
  return unary<Real>(Opcode::reinterpret, a.type() == Type::i32 ? Type::f32 : Type::f64, a);
}

Int group_index(Builder& builder) {
  return {builder, builder.add({.code = Opcode::group_index, .type = Type::i32})};
}
Int lane_count(Builder& builder) {
  return {builder, builder.add({.code = Opcode::lane_count, .type = Type::i32})};
}
Int count_lanes(Bool condition) { return unary<Int>(Opcode::count_lanes, Type::i32, condition); }
Int lanes_before(Bool condition) { return unary<Int>(Opcode::lanes_before, Type::i32, condition); }

}  // namespace odec::kernel
