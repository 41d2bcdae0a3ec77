#include "compiler/symbolic/op.h"

#include <cmath>
#include <numbers>

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {
namespace {

using enum OpKind;
using std::numbers::pi;
using X = OperandValues;

Expr number(Expr like, double value) { return like.graph().constant(value); }

// The slope of a root or a fractional power is infinite at zero, where the function itself is fine. Zero is
// a better guide for a solver than infinity.
Expr zero_at_zero(Expr x, Expr slope) {
  return apply(Op::blend, apply(Op::equal, x, number(x, 0)), number(x, 0), slope);
}

Expr power_partial(Expr e, int index) {
  if (index == 1) return zero_at_zero(e, e * apply(Op::log, e[0]));
  const Expr slope = e[1] * apply(Op::power, e[0], e[1] - 1);
  if (const auto exponent = e[1].constant(); exponent && (*exponent >= 1 || *exponent < 0)) return slope;
  const Expr is_steep = apply(Op::less, e[1], number(e, 1));
  return apply(Op::blend, is_steep, zero_at_zero(e[0], slope), slope);
}

Expr exprel_partial(Expr e, int /*index*/) {
  // The sum of (k + 1) x^k / (k + 2)!, where the closed form cancels.
  constexpr int terms = 14;
  const Expr x = e[0];
  Expr series = number(x, 0);
  for (int k = terms - 1; k >= 0; --k)
    series = (k + 1) / std::tgamma(k + 3) + (series.is(0) ? series : x * series);
  const Expr is_small = apply(Op::less, apply(Op::abs, x), number(x, 0.5));
  return apply(Op::blend, is_small, series, (apply(Op::exp, x) - e) / x);
}

Expr chosen_partial(Expr first_is_chosen, int index) {
  return index == 0 ? first_is_chosen : apply(Op::logical_not, first_is_chosen);
}

double floored_modulo(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// clang-format off
constexpr auto table = std::to_array<OpInfo>({
  {Op::constant, "constant", 0, structural},
  {Op::symbol, "symbol", 0, structural},
  {Op::rate, "rate", 1, structural},
  {Op::negate, "negate", 1, arithmetic, [](X x) { return -x[0]; }, [](Expr e, int) { return number(e, -1); }},
  {Op::add, "add", 2, arithmetic, [](X x) { return x[0] + x[1]; }, [](Expr e, int) { return number(e, 1); }},
  {Op::subtract, "subtract", 2, arithmetic, [](X x) { return x[0] - x[1]; },
   [](Expr e, int i) { return number(e, i == 0 ? 1 : -1); }},
  {Op::multiply, "multiply", 2, arithmetic, [](X x) { return x[0] * x[1]; }, [](Expr e, int i) { return e[1 - i]; }},
  {Op::divide, "divide", 2, arithmetic, [](X x) { return x[0] / x[1]; },
   [](Expr e, int i) { return i == 0 ? 1 / e[1] : -(e * (1 / e[1])); }},
  {Op::modulo, "modulo", 2, arithmetic, [](X x) { return floored_modulo(x[0], x[1]); },
   [](Expr e, int i) { return i == 0 ? number(e, 1) : -apply(Op::floor, e[0] / e[1]); }},
  {Op::power, "power", 2, arithmetic, [](X x) { return std::pow(x[0], x[1]); }, power_partial},
  {Op::fma, "fma", 3, arithmetic, [](X x) { return std::fma(x[0], x[1], x[2]); },
   [](Expr e, int i) { return i == 2 ? number(e, 1) : e[1 - i]; }},
  {Op::reciprocal, "reciprocal", 1, arithmetic, [](X x) { return 1 / x[0]; }, [](Expr e, int) { return -(e * e); }},
  {Op::less, "less", 2, condition, [](X x) -> double { return x[0] < x[1]; }},
  {Op::less_equal, "less_equal", 2, condition, [](X x) -> double { return x[0] <= x[1]; }},
  {Op::equal, "equal", 2, condition, [](X x) -> double { return x[0] == x[1]; }},
  {Op::not_equal, "not_equal", 2, condition, [](X x) -> double { return x[0] != x[1]; }},
  {Op::logical_and, "and", 2, condition, [](X x) -> double { return x[0] != 0 && x[1] != 0; }},
  {Op::logical_or, "or", 2, condition, [](X x) -> double { return x[0] != 0 || x[1] != 0; }},
  {Op::logical_not, "not", 1, condition, [](X x) -> double { return x[0] == 0; }},
  {Op::select, "select", 3, arithmetic, [](X x) { return x[0] != 0 ? x[1] : x[2]; }},
  {Op::blend, "blend", 3, arithmetic, [](X x) { return x[0] != 0 ? x[1] : x[2]; }},
  {Op::exp, "exp", 1, function, [](X x) { return std::exp(x[0]); }, [](Expr e, int) { return e; }},
  {Op::exp2, "exp2", 1, arithmetic, [](X x) { return std::exp2(x[0]); },
   [](Expr e, int) { return std::numbers::ln2 * e; }},
  {Op::expm1, "expm1", 1, function, [](X x) { return std::expm1(x[0]); },
   [](Expr e, int) { return apply(Op::exp, e[0]); }},
  {Op::exprel, "exprel", 1, function, [](X x) { return x[0] == 0 ? 1 : std::expm1(x[0]) / x[0]; }, exprel_partial},
  {Op::log, "log", 1, function, [](X x) { return std::log(x[0]); }, [](Expr e, int) { return 1 / e[0]; }},
  {Op::log1p, "log1p", 1, function, [](X x) { return std::log1p(x[0]); }, [](Expr e, int) { return 1 / (1 + e[0]); }},
  {Op::log2, "log2", 1, function, [](X x) { return std::log2(x[0]); },
   [](Expr e, int) { return std::numbers::log2e / e[0]; }},
  {Op::log10, "log10", 1, function, [](X x) { return std::log10(x[0]); },
   [](Expr e, int) { return std::numbers::log10e / e[0]; }},
  {Op::sqrt, "sqrt", 1, function, [](X x) { return std::sqrt(x[0]); },
   [](Expr e, int) { return zero_at_zero(e, 0.5 / e); }},
  {Op::rsqrt, "rsqrt", 1, arithmetic, [](X x) { return 1 / std::sqrt(x[0]); },
   [](Expr e, int) { return -0.5 * e * (e * e); }},
  {Op::cbrt, "cbrt", 1, function, [](X x) { return std::cbrt(x[0]); },
   [](Expr e, int) { return zero_at_zero(e, 1 / (3 * e * e)); }},
  {Op::hypot, "hypot", 2, function, [](X x) { return std::hypot(x[0], x[1]); },
   [](Expr e, int i) { return zero_at_zero(e, e[i] / e); }},
  {Op::erf, "erf", 1, function, [](X x) { return std::erf(x[0]); },
   [](Expr e, int) { return 2 * std::numbers::inv_sqrtpi * apply(Op::exp, -(e[0] * e[0])); }},
  {Op::abs, "abs", 1, function, [](X x) { return std::abs(x[0]); }, [](Expr e, int) { return apply(Op::sign, e[0]); }},
  {Op::sign, "sign", 1, function, [](X x) { return x[0] > 0 ? 1 : x[0] < 0 ? -1 : x[0]; }},
  {Op::min, "min", 2, function, [](X x) { return std::fmin(x[0], x[1]); },
   [](Expr e, int i) { return chosen_partial(apply(Op::less_equal, e[0], e[1]), i); }},
  {Op::max, "max", 2, function, [](X x) { return std::fmax(x[0], x[1]); },
   [](Expr e, int i) { return chosen_partial(apply(Op::less_equal, e[1], e[0]), i); }},
  {Op::floor, "floor", 1, function, [](X x) { return std::floor(x[0]); }},
  {Op::ceil, "ceil", 1, function, [](X x) { return std::ceil(x[0]); }},
  {Op::round, "round", 1, function, [](X x) { return std::round(x[0]); }},
  {Op::sin, "sin", 1, function, [](X x) { return std::sin(x[0]); }, [](Expr e, int) { return apply(Op::cos, e[0]); }},
  {Op::cos, "cos", 1, function, [](X x) { return std::cos(x[0]); }, [](Expr e, int) { return -apply(Op::sin, e[0]); }},
  {Op::tan, "tan", 1, function, [](X x) { return std::tan(x[0]); }, [](Expr e, int) { return 1 + e * e; }},
  {Op::asin, "asin", 1, function, [](X x) { return std::asin(x[0]); },
   [](Expr e, int) { return apply(Op::rsqrt, 1 - e[0] * e[0]); }},
  {Op::acos, "acos", 1, function, [](X x) { return std::acos(x[0]); },
   [](Expr e, int) { return -apply(Op::rsqrt, 1 - e[0] * e[0]); }},
  {Op::atan, "atan", 1, function, [](X x) { return std::atan(x[0]); }, [](Expr e, int) { return 1 / (1 + e[0] * e[0]); }},
  {Op::atan2, "atan2", 2, function, [](X x) { return std::atan2(x[0], x[1]); },
   [](Expr e, int i) { return (i == 0 ? e[1] : -e[0]) / (e[0] * e[0] + e[1] * e[1]); }},
  {Op::sinpi, "sinpi", 1, arithmetic, [](X x) { return std::sin(pi * std::remainder(x[0], 2)); },
   [](Expr e, int) { return pi * apply(Op::cospi, e[0]); }},
  {Op::cospi, "cospi", 1, arithmetic, [](X x) { return std::cos(pi * std::remainder(x[0], 2)); },
   [](Expr e, int) { return -pi * apply(Op::sinpi, e[0]); }},
  {Op::sinh, "sinh", 1, function, [](X x) { return std::sinh(x[0]); }, [](Expr e, int) { return apply(Op::cosh, e[0]); }},
  {Op::cosh, "cosh", 1, function, [](X x) { return std::cosh(x[0]); }, [](Expr e, int) { return apply(Op::sinh, e[0]); }},
  {Op::tanh, "tanh", 1, function, [](X x) { return std::tanh(x[0]); }, [](Expr e, int) { return 1 - e * e; }},
  {Op::asinh, "asinh", 1, function, [](X x) { return std::asinh(x[0]); },
   [](Expr e, int) { return apply(Op::rsqrt, e[0] * e[0] + 1); }},
  {Op::acosh, "acosh", 1, function, [](X x) { return std::acosh(x[0]); },
   [](Expr e, int) { return apply(Op::rsqrt, e[0] * e[0] - 1); }},
  {Op::atanh, "atanh", 1, function, [](X x) { return std::atanh(x[0]); },
   [](Expr e, int) { return 1 / (1 - e[0] * e[0]); }},
});
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (size_t i = 0; i < table.size(); ++i)
    if (table[i].op != static_cast<Op>(i)) return false;
  return table.back().op == Op::atanh;
}
static_assert(rows_follow_the_enum());

}  // namespace

const OpInfo& info(Op op) { return table[static_cast<size_t>(op)]; }

std::span<const OpInfo> all_ops() { return table; }

std::optional<Op> find_function(std::string_view name) {
  for (const OpInfo& row : table)
    if (row.kind == function && row.name == name) return row.op;
  return std::nullopt;
}

bool is_commutative(Op op) {
  using enum Op;
  for (const Op commutative : {add, multiply, equal, not_equal, logical_and, logical_or, hypot, min, max})
    if (op == commutative) return true;
  return false;
}

}  // namespace odec::symbolic
