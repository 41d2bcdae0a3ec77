// Staged values: computing with one records an instruction. They are immutable, Bool does not convert to
// bool, and the widths of two operands must agree. A C++ number beside a staged value takes on its type.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include "compiler/kernel/builder.h"

namespace odec::kernel {

class StagedValue {
 public:
  StagedValue() = default;  // null
  StagedValue(Builder& builder, Instruction* instruction) : builder_(&builder), instruction_(instruction) {}

  Builder& builder() const { return *builder_; }
  Instruction* instruction() const { return instruction_; }
  Type type() const { return instruction_->type; }
  // The value, if it is known while the kernel is recorded.
  std::optional<double> constant() const;

 private:
  Builder* builder_ = nullptr;
  Instruction* instruction_ = nullptr;
};

struct Bool : StagedValue {
  using StagedValue::StagedValue;
  using Staged = Bool;
};
struct Int : StagedValue {  // 32 or 64 bits, signed, wrapping
  using StagedValue::StagedValue;
  using Staged = Int;
};
struct Real : StagedValue {  // f32 or f64
  using StagedValue::StagedValue;
  using Staged = Real;
};

inline Bool boolean(Builder& builder, bool value) { return {builder, builder.integer(Type::boolean, value)}; }
inline Int int32(Builder& builder, std::int64_t value) {
  return {builder, builder.integer(Type::i32, value)};
}
inline Int int64(Builder& builder, std::int64_t value) {
  return {builder, builder.integer(Type::i64, value)};
}
inline Real real(Builder& builder, Type type, double value) {
  return {builder, builder.constant(type, value)};
}
inline Real real_like(Real model, double value) { return real(model.builder(), model.type(), value); }

// A staged value, or something that is read as one, such as a Var.
template <class T>
concept Staged = requires { typename T::Staged; };

template <class... Ts>
concept Operands = (Staged<Ts> || ...) && ((Staged<Ts> || std::is_arithmetic_v<Ts>) && ...);

namespace detail {

Instruction* record(Builder& builder, Opcode code, Op op, std::vector<Instruction*> operands);

template <class First, class... Rest>
const auto& first_staged(const First& first, const Rest&... rest) {
  if constexpr (Staged<First>)
    return first;
  else
    return first_staged(rest...);
}

template <class... Ts>
using Common = typename std::remove_cvref_t<decltype(first_staged(std::declval<Ts>()...))>::Staged;

template <class T, class Model, class Operand>
Instruction* lift(const Model& model, const Operand& operand) {
  if constexpr (Staged<Operand>)
    return static_cast<T>(operand).instruction();
  else if constexpr (std::same_as<T, Real>)
    return model.builder().constant(model.type(), static_cast<double>(operand));
  else
    return model.builder().integer(model.type(), static_cast<std::int64_t>(+operand | 0));  // no fractions
}

template <class Result, class... Ts>
Result operate(Opcode code, Op op, const Ts&... operands) {
  const auto& model = first_staged(operands...);
  return {model.builder(), record(model.builder(), code, op, {lift<Common<Ts...>>(model, operands)...})};
}

}  // namespace detail

template <class... Ts>
  requires Operands<Ts...>
auto math(Op op, const Ts&... operands) {
  return detail::operate<detail::Common<Ts...>>(Opcode::math, op, operands...);
}

template <class A, class B>
  requires Operands<A, B>
Bool compare(Op op, const A& a, const B& b) {
  return detail::operate<Bool>(Opcode::math, op, a, b);
}

#define ODEC_BINARY(name, result)     \
  template <class A, class B>         \
    requires Operands<A, B>           \
  auto name(const A& a, const B& b) { \
    return result;                    \
  }
ODEC_BINARY(operator+, math(Op::add, a, b))
ODEC_BINARY(operator-, math(Op::subtract, a, b))
ODEC_BINARY(operator*, math(Op::multiply, a, b))
ODEC_BINARY(operator/, math(Op::divide, a, b))
ODEC_BINARY(operator%, detail::operate<Int>(Opcode::math, Op::modulo, a, b))
// Of a NaN and a number, these give the number.
ODEC_BINARY(min, math(Op::min, a, b))
ODEC_BINARY(max, math(Op::max, a, b))
ODEC_BINARY(operator<, compare(Op::less, a, b))
ODEC_BINARY(operator<=, compare(Op::less_equal, a, b))
ODEC_BINARY(operator>, compare(Op::less, b, a))
ODEC_BINARY(operator>=, compare(Op::less_equal, b, a))
ODEC_BINARY(operator==, compare(Op::equal, a, b))
ODEC_BINARY(operator!=, compare(Op::not_equal, a, b))
// Both sides are always computed.
ODEC_BINARY(operator&&, compare(Op::logical_and, a, b))
ODEC_BINARY(operator||, compare(Op::logical_or, a, b))
ODEC_BINARY(operator&, detail::operate<Int>(Opcode::bit_and, Op::constant, a, b))
ODEC_BINARY(operator|, detail::operate<Int>(Opcode::bit_or, Op::constant, a, b))
ODEC_BINARY(operator^, detail::operate<Int>(Opcode::bit_xor, Op::constant, a, b))
ODEC_BINARY(operator<<, detail::operate<Int>(Opcode::shift_left, Op::constant, a, b))
ODEC_BINARY(operator>>, detail::operate<Int>(Opcode::shift_right, Op::constant, a, b))
#undef ODEC_BINARY

inline Bool operator!(Bool a) { return math(Op::logical_not, a); }
inline Real operator-(Real a) { return math(Op::negate, a); }
inline Int operator-(Int a) { return math(Op::negate, a); }
inline Real abs(Real a) { return math(Op::abs, a); }
inline Real sqrt(Real a) { return math(Op::sqrt, a); }
inline Real floor(Real a) { return math(Op::floor, a); }
inline Real ceil(Real a) { return math(Op::ceil, a); }
inline Real reciprocal(Real a) { return math(Op::reciprocal, a); }
Bool is_finite(Real a);

// a*b + c. Nothing else is ever fused, so that the bits of a result follow from the source.
template <class A, class B, class C>
  requires Operands<A, B, C>
Real fma(const A& a, const B& b, const C& c) {
  return math(Op::fma, a, b, c);
}

template <class A, class B>
  requires Operands<A, B>
auto select(Bool condition, const A& a, const B& b) {
  using T = detail::Common<A, B>;
  const auto& model = detail::first_staged(a, b);
  return T(model.builder(),
           detail::record(model.builder(), Opcode::math, Op::select,
                          {condition.instruction(), detail::lift<T>(model, a), detail::lift<T>(model, b)}));
}

// Good to 1%. The logarithm takes a magnitude in either width and gives an f32, which the power takes.
Real estimate_reciprocal(Real a);
Real estimate_log2(Real a);
Real estimate_exp2(Real a);

// A real must fit the integer that it is truncated to. A Bool becomes 0 or 1.
Real to_real(Type type, Real a);
Real to_real(Type type, Int a);
Real to_real(Type type, Bool a);
Int to_int(Type type, Real a);
Int to_int(Type type, Int a);
Int to_int(Type type, Bool a);
inline Real to_f64(Real a) { return to_real(Type::f64, a); }
inline Int to_i64(Int a) { return to_int(Type::i64, a); }
Int bits_of(Real a);
Real from_bits(Int a);

// Where the lane is, and what the lanes of its group say together.
Int group_index(Builder& builder);
Int lane_count(Builder& builder);
Int count_lanes(Bool condition);
Int lanes_before(Bool condition);
inline Bool any_lane(Bool condition) { return count_lanes(condition) != 0; }

}  // namespace odec::kernel
