// The one table of mathematical operations, shared by the expression graph and the kernel IR.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace odec::symbolic {

class Expr;

// clang-format off
enum class Op {
  constant, symbol,
  rate,  // d/dt along the solution; replaced before any code is generated
  negate, add, subtract, multiply, divide, modulo, power, fma,
  reciprocal,  // within two units in the last place, where `divide` is exact
  less, less_equal, equal, not_equal, logical_and, logical_or, logical_not,
  select,  // if-then-else
  blend,   // a select between two formulas for the same function, so not a discontinuity
  exp, exp2, expm1, exprel, log, log1p, log2, log10, sqrt, rsqrt, cbrt, hypot, erf,
  abs, sign, min, max, floor, ceil, round,
  sin, cos, tan, asin, acos, atan, atan2, sinpi, cospi, sinh, cosh, tanh, asinh, acosh, atanh,
};
// clang-format on

enum class OpKind {
  structural,  // has no value that follows from its operands' values
  arithmetic,  // written as an operator, or brought in by the compiler
  condition,   // yields 1 or 0
  function,    // called by name in a model
};

using OperandValues = std::array<double, 3>;

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
  double (*evaluate)(OperandValues);
  // The derivative of `node` by its operand number `index`. Null where the operation is piecewise constant,
  // and for the selections, which differentiate branch by branch.
  Expr (*partial)(Expr node, int index);
};

const OpInfo& info(Op op);
std::span<const OpInfo> all_ops();

// The built-in function that a model calls by this name.
std::optional<Op> find_function(std::string_view name);

bool is_commutative(Op op);
inline bool is_selection(Op op) { return op == Op::select || op == Op::blend; }

}  // namespace odec::symbolic
