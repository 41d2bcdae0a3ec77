// The one table of mathematical operations, shared by the expression graph and the kernel IR. All that an
// analysis or a back end needs to know of a primitive is in its row.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

namespace odec::symbolic {

class Expr;

// clang-format off
enum class Op {
  constant, symbol,
  rate,  // d/dt along the solution; replaced before any code is generated
  past,  // (subject, time, n): the subject's n-th derivative at an earlier time; linear in the subject
  past_bound,  // (past, later time, side): a lower (-1) or upper (1) bound on a past value up to that time
  component, join, dot,  // vectors and their products with large matrices; see matrix.h
  numbers, array, element,  // long arrays; see arrays.h
  negate, add, subtract, multiply, divide, modulo, power, fma,
  reciprocal,  // within two units in the last place, where `divide` is exact
  less, less_equal, equal, not_equal, logical_and, logical_or, logical_not,
  select,  // if-then-else
  blend,   // a select between two formulas for the same function, so not a discontinuity
  exp, exp2, expm1, exprel, log, log1p, log2, log10, sqrt, rsqrt, cbrt, hypot, erf, erfc, gamma, lgamma,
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

// In operations.
enum class Cost { free = 0, instruction = 1, division = 5, call = 20, long_call = 60 };

// Within the domain. For a function of two operands it holds for each.
enum class Monotonicity { none, rising, falling, rising_in_magnitude };

enum class Parity { none, even, odd };

enum class Continuity {
  smooth,      // inside its domain, and between its poles
  kink,        // its slope jumps
  jump,        // it is constant or linear between its jumps
  branch_cut,  // it jumps along a ray
};

// What becomes of a large operand.
enum class Growth {
  algebraic,    // or slower
  saturating,   // the result has a limit on both sides
  exponential,  // the result overflows for operands of ordinary size
  periodic,
};

struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool operator==(const Interval&) const = default;
};

struct OpTraits {
  Cost cost = Cost::call;
  Interval domain;  // of the first operand, closed
  Interval range;
  Monotonicity monotonicity = Monotonicity::none;
  Parity parity = Parity::none;
  Continuity continuity = Continuity::smooth;
  Growth growth = Growth::algebraic;
  bool is_commutative = false;
  bool has_poles = false;  // inside its domain
  // The bound on its error that the CPU's library is asked for, in units in the last place. 3.5 is much
  // faster where there is such a version, and still close to libdevice's.
  double ulps = 1;
  std::string_view c_name;  // where that is not its name
};

using OperandValues = std::array<double, 3>;

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
  OpTraits traits;
  double (*evaluate)(OperandValues);
  // The derivative of `node` by its operand number `index`. Null where the operation is piecewise constant,
  // and for the selections, which differentiate branch by branch.
  Expr (*partial)(Expr node, int index);

  std::string_view c_name() const { return traits.c_name.empty() ? name : traits.c_name; }
};

const OpInfo& info(Op op);
inline const OpTraits& traits(Op op) { return info(op).traits; }
std::span<const OpInfo> all_ops();

// The built-in function that a model calls by this name.
std::optional<Op> find_function(std::string_view name);

inline bool is_commutative(Op op) { return traits(op).is_commutative; }
inline bool is_smooth(Op op) {
  return traits(op).continuity == Continuity::smooth && info(op).kind != OpKind::condition;
}
inline bool is_selection(Op op) { return op == Op::select || op == Op::blend; }

}  // namespace odec::symbolic
