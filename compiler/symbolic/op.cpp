#include "compiler/symbolic/op.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/symbolic/expr.h"

namespace odec::symbolic {
namespace {

using enum Continuity;
using enum Growth;
using enum OpKind;
using std::numbers::pi;
using X = OperandValues;
constexpr auto rising = Monotonicity::rising, falling = Monotonicity::falling,
               rising_in_magnitude = Monotonicity::rising_in_magnitude;
constexpr auto instruction = Cost::instruction, division = Cost::division, long_call = Cost::long_call;
constexpr auto even = Parity::even, odd = Parity::odd;
constexpr Interval not_negative{.low = 0}, unit{-1, 1};

Expr number(Expr like, double value) { return like.graph().constant(value); }

// The slope of a root or a fractional power is infinite at zero, where the function itself is fine. Zero is
// a better guide for a solver than infinity.
Expr zero_at_zero(Expr x, Expr slope) {
  return apply(Op::blend, apply(Op::equal, x, number(x, 0)), number(x, 0), slope);
}

Expr inverse_root(Expr x) { return zero_at_zero(x, apply(Op::rsqrt, x)); }

Expr power_partial(Expr e, int index) {
  // A base may be negative while its exponent rests at a whole number, and that rest must not meet a NaN.
  if (index == 1) return zero_at_zero(e, e * apply(Op::log, apply(Op::abs, e[0])));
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

// ψ(z) = ψ(z + n) - Σ 1/(z + j) for j < n, with Stirling's series at z + n, and ψ(x) = ψ(1 - x) - π cot(πx)
// on the left (Abramowitz and Stegun, 6.3). As a formula it has derivatives of every order.
Expr digamma(Expr x) {
  constexpr int shift = 10;  // the first term left out is then below 1e-16
  constexpr double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  const Expr is_reflected = apply(Op::less, x, number(x, 0));
  const Expr z = apply(Op::blend, is_reflected, 1 - x, x), inverse = 1 / (z + shift);
  Expr sum = number(x, 0);
  for (int k = std::size(bernoulli); k > 0; --k)
    sum = (sum + bernoulli[k - 1] / (2 * k)) * (inverse * inverse);
  sum = sum + 0.5 * inverse;
  for (int j = shift - 1; j >= 0; --j) sum = sum + 1 / (z + j);
  const Expr reflection = pi * apply(Op::cospi, x) / apply(Op::sinpi, x);
  return apply(Op::log, z + shift) - sum - apply(Op::blend, is_reflected, reflection, number(x, 0));
}

Expr gaussian(Expr x) { return 2 * std::numbers::inv_sqrtpi * apply(Op::exp, -(x * x)); }

// 1 - x², which keeps its digits near ±1.
Expr one_minus_square(Expr x) { return (1 - x) * (1 + x); }

Expr atan2_partial(Expr e, int index) {
  const Expr per_radius = 1 / apply(Op::hypot, e[0], e[1]);
  return (index == 0 ? e[1] : -e[0]) * per_radius * per_radius;
}

// std::lgamma writes the sign to a global variable.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

Expr chosen_partial(Expr first_is_chosen, int index) {
  return index == 0 ? first_is_chosen : apply(Op::logical_not, first_is_chosen);
}

// The past is kept as polynomials, whose derivatives come to an end.
Expr past_partial(Expr e, int index) {
  constexpr double highest_degree = 30;
  return index == 1 && *e[2].constant() < highest_degree ? apply(Op::past, e[0], e[1], e[2] + 1)
                                                         : number(e, 0);
}

// A vector or an array has no slope that is a number. Code that meets one uses map_linearly, or writes it
// out.
Expr partial_by_vector(Expr /*e*/, int /*index*/) {
  throw UserError("this job cannot be done on a model with a large matrix product or array");
}

double floored_modulo(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// clang-format off
constexpr auto table = std::to_array<OpInfo>({
  {Op::constant, "constant", 0, structural, {.cost = Cost::free}},
  {Op::symbol, "symbol", 0, structural, {.cost = Cost::free}},
  {Op::rate, "rate", 1, structural, {.cost = Cost::free}},
  {Op::past, "past", 3, structural, {}, nullptr, past_partial},
  {Op::past_bound, "past_bound", 3, structural, {}},
  {Op::component, "component", 2, structural, {.cost = Cost::free, .monotonicity = rising}, nullptr, partial_by_vector},
  {Op::join, "join", 2, structural, {.cost = Cost::free, .monotonicity = rising}, nullptr, partial_by_vector},
  {Op::dot, "dot", 2, structural, {.cost = instruction}, nullptr, partial_by_vector},
  {Op::numbers, "numbers", 0, structural, {.cost = Cost::free}},
  {Op::array, "array", 0, structural, {.cost = Cost::free}, nullptr, partial_by_vector},
  {Op::element, "element", 2, structural, {.cost = Cost::free}, nullptr, partial_by_vector},
  {Op::negate, "negate", 1, arithmetic, {.cost = Cost::free, .monotonicity = falling, .parity = odd},
   [](X x) { return -x[0]; }, [](Expr e, int) { return number(e, -1); }},
  {Op::add, "add", 2, arithmetic, {.cost = instruction, .monotonicity = rising, .is_commutative = true},
   [](X x) { return x[0] + x[1]; }, [](Expr e, int) { return number(e, 1); }},
  {Op::subtract, "subtract", 2, arithmetic, {.cost = instruction},
   [](X x) { return x[0] - x[1]; }, [](Expr e, int i) { return number(e, i == 0 ? 1 : -1); }},
  {Op::multiply, "multiply", 2, arithmetic, {.cost = instruction, .is_commutative = true},
   [](X x) { return x[0] * x[1]; }, [](Expr e, int i) { return e[1 - i]; }},
  {Op::divide, "divide", 2, arithmetic, {.cost = division, .has_poles = true},
   [](X x) { return x[0] / x[1]; }, [](Expr e, int i) { return i == 0 ? 1 / e[1] : -(e * (1 / e[1])); }},
  {Op::modulo, "modulo", 2, arithmetic, {.cost = division, .continuity = jump},
   [](X x) { return floored_modulo(x[0], x[1]); },
   [](Expr e, int i) { return i == 0 ? number(e, 1) : -apply(Op::floor, e[0] / e[1]); }},
  {Op::power, "power", 2, arithmetic, {.cost = long_call, .c_name = "pow"},
   [](X x) { return std::pow(x[0], x[1]); }, power_partial},
  {Op::fma, "fma", 3, arithmetic, {.cost = instruction},
   [](X x) { return std::fma(x[0], x[1], x[2]); }, [](Expr e, int i) { return i == 2 ? number(e, 1) : e[1 - i]; }},
  {Op::reciprocal, "reciprocal", 1, arithmetic, {.cost = division, .parity = odd, .has_poles = true},
   [](X x) { return 1 / x[0]; }, [](Expr e, int) { return -(e * e); }},

  {Op::less, "less", 2, condition, {.cost = instruction, .range = {0, 1}, .continuity = jump},
   [](X x) -> double { return x[0] < x[1]; }},
  {Op::less_equal, "less_equal", 2, condition, {.cost = instruction, .range = {0, 1}, .continuity = jump},
   [](X x) -> double { return x[0] <= x[1]; }},
  {Op::equal, "equal", 2, condition, {.cost = instruction, .range = {0, 1}, .continuity = jump, .is_commutative = true},
   [](X x) -> double { return x[0] == x[1]; }},
  {Op::not_equal, "not_equal", 2, condition,
   {.cost = instruction, .range = {0, 1}, .continuity = jump, .is_commutative = true},
   [](X x) -> double { return x[0] != x[1]; }},
  {Op::logical_and, "and", 2, condition, {.cost = instruction, .range = {0, 1}, .monotonicity = rising, .is_commutative = true},
   [](X x) -> double { return x[0] != 0 && x[1] != 0; }},
  {Op::logical_or, "or", 2, condition, {.cost = instruction, .range = {0, 1}, .monotonicity = rising, .is_commutative = true},
   [](X x) -> double { return x[0] != 0 || x[1] != 0; }},
  {Op::logical_not, "not", 1, condition, {.cost = instruction, .range = {0, 1}, .monotonicity = falling},
   [](X x) -> double { return x[0] == 0; }},
  {Op::select, "select", 3, arithmetic, {.cost = instruction}, [](X x) { return x[0] != 0 ? x[1] : x[2]; }},
  {Op::blend, "blend", 3, arithmetic, {.cost = instruction}, [](X x) { return x[0] != 0 ? x[1] : x[2]; }},

  {Op::exp, "exp", 1, function, {.range = not_negative, .monotonicity = rising, .growth = exponential},
   [](X x) { return std::exp(x[0]); }, [](Expr e, int) { return e; }},
  {Op::exp2, "exp2", 1, arithmetic, {.range = not_negative, .monotonicity = rising, .growth = exponential, .ulps = 3.5},
   [](X x) { return std::exp2(x[0]); }, [](Expr e, int) { return std::numbers::ln2 * e; }},
  {Op::expm1, "expm1", 1, function, {.range = {.low = -1}, .monotonicity = rising, .growth = exponential},
   [](X x) { return std::expm1(x[0]); }, [](Expr e, int) { return apply(Op::exp, e[0]); }},
  {Op::exprel, "exprel", 1, function, {.range = not_negative, .monotonicity = rising, .growth = exponential},
   [](X x) { return x[0] == 0 ? 1 : std::expm1(x[0]) / x[0]; }, exprel_partial},
  {Op::log, "log", 1, function, {.domain = not_negative, .monotonicity = rising, .ulps = 3.5},
   [](X x) { return std::log(x[0]); }, [](Expr e, int) { return 1 / e[0]; }},
  {Op::log1p, "log1p", 1, function, {.domain = {.low = -1}, .monotonicity = rising},
   [](X x) { return std::log1p(x[0]); }, [](Expr e, int) { return 1 / (1 + e[0]); }},
  {Op::log2, "log2", 1, function, {.domain = not_negative, .monotonicity = rising, .ulps = 3.5},
   [](X x) { return std::log2(x[0]); }, [](Expr e, int) { return std::numbers::log2e / e[0]; }},
  {Op::log10, "log10", 1, function, {.domain = not_negative, .monotonicity = rising},
   [](X x) { return std::log10(x[0]); }, [](Expr e, int) { return std::numbers::log10e / e[0]; }},
  {Op::sqrt, "sqrt", 1, function, {.cost = division, .domain = not_negative, .range = not_negative, .monotonicity = rising},
   [](X x) { return std::sqrt(x[0]); }, [](Expr e, int) { return zero_at_zero(e, 0.5 / e); }},
  {Op::rsqrt, "rsqrt", 1, arithmetic, {.cost = division, .domain = not_negative, .range = not_negative, .monotonicity = falling},
   [](X x) { return 1 / std::sqrt(x[0]); }, [](Expr e, int) { return -0.5 * e * (e * e); }},
  {Op::cbrt, "cbrt", 1, function, {.monotonicity = rising, .parity = odd, .ulps = 3.5},
   [](X x) { return std::cbrt(x[0]); }, [](Expr e, int) { return zero_at_zero(e, 1 / (3 * e * e)); }},
  {Op::hypot, "hypot", 2, function,
   {.range = not_negative, .monotonicity = rising_in_magnitude, .is_commutative = true, .ulps = 3.5},
   [](X x) { return std::hypot(x[0], x[1]); }, [](Expr e, int i) { return zero_at_zero(e, e[i] / e); }},
  {Op::erf, "erf", 1, function, {.range = unit, .monotonicity = rising, .parity = odd, .growth = saturating},
   [](X x) { return std::erf(x[0]); }, [](Expr e, int) { return gaussian(e[0]); }},
  {Op::erfc, "erfc", 1, function, {.range = {0, 2}, .monotonicity = falling, .growth = saturating, .ulps = 1.5},
   [](X x) { return std::erfc(x[0]); }, [](Expr e, int) { return -gaussian(e[0]); }},
  {Op::gamma, "gamma", 1, function, {.cost = long_call, .growth = exponential, .has_poles = true, .c_name = "tgamma"},
   [](X x) { return std::tgamma(x[0]); }, [](Expr e, int) { return e * digamma(e[0]); }},
  {Op::lgamma, "lgamma", 1, function, {.cost = long_call, .has_poles = true},
   [](X x) { return log_gamma(x[0]); }, [](Expr e, int) { return digamma(e[0]); }},

  {Op::abs, "abs", 1, function,
   {.cost = Cost::free, .range = not_negative, .monotonicity = rising_in_magnitude, .parity = even, .continuity = kink},
   [](X x) { return std::abs(x[0]); }, [](Expr e, int) { return apply(Op::sign, e[0]); }},
  {Op::sign, "sign", 1, function, {.cost = instruction, .range = unit, .monotonicity = rising, .parity = odd, .continuity = jump},
   [](X x) { return x[0] > 0 ? 1 : x[0] < 0 ? -1 : x[0]; }},
  {Op::min, "min", 2, function, {.cost = instruction, .monotonicity = rising, .continuity = kink, .is_commutative = true},
   [](X x) { return std::fmin(x[0], x[1]); },
   [](Expr e, int i) { return chosen_partial(apply(Op::less_equal, e[0], e[1]), i); }},
  {Op::max, "max", 2, function, {.cost = instruction, .monotonicity = rising, .continuity = kink, .is_commutative = true},
   [](X x) { return std::fmax(x[0], x[1]); },
   [](Expr e, int i) { return chosen_partial(apply(Op::less_equal, e[1], e[0]), i); }},
  {Op::floor, "floor", 1, function, {.cost = instruction, .monotonicity = rising, .continuity = jump},
   [](X x) { return std::floor(x[0]); }},
  {Op::ceil, "ceil", 1, function, {.cost = instruction, .monotonicity = rising, .continuity = jump},
   [](X x) { return std::ceil(x[0]); }},
  {Op::round, "round", 1, function, {.monotonicity = rising, .parity = odd, .continuity = jump},
   [](X x) { return std::round(x[0]); }},

  {Op::sin, "sin", 1, function, {.range = unit, .parity = odd, .growth = periodic, .ulps = 3.5},
   [](X x) { return std::sin(x[0]); }, [](Expr e, int) { return apply(Op::cos, e[0]); }},
  {Op::cos, "cos", 1, function, {.range = unit, .parity = even, .growth = periodic, .ulps = 3.5},
   [](X x) { return std::cos(x[0]); }, [](Expr e, int) { return -apply(Op::sin, e[0]); }},
  {Op::tan, "tan", 1, function, {.parity = odd, .growth = periodic, .has_poles = true, .ulps = 3.5},
   [](X x) { return std::tan(x[0]); }, [](Expr e, int) { return 1 + e * e; }},
  {Op::asin, "asin", 1, function, {.domain = unit, .range = {-pi / 2, pi / 2}, .monotonicity = rising, .parity = odd, .ulps = 3.5},
   [](X x) { return std::asin(x[0]); }, [](Expr e, int) { return inverse_root(one_minus_square(e[0])); }},
  {Op::acos, "acos", 1, function, {.domain = unit, .range = {0, pi}, .monotonicity = falling, .ulps = 3.5},
   [](X x) { return std::acos(x[0]); }, [](Expr e, int) { return -inverse_root(one_minus_square(e[0])); }},
  {Op::atan, "atan", 1, function,
   {.range = {-pi / 2, pi / 2}, .monotonicity = rising, .parity = odd, .growth = saturating, .ulps = 3.5},
   [](X x) { return std::atan(x[0]); }, [](Expr e, int) { return 1 / (1 + e[0] * e[0]); }},
  {Op::atan2, "atan2", 2, function, {.range = {-pi, pi}, .continuity = branch_cut, .ulps = 3.5},
   [](X x) { return std::atan2(x[0], x[1]); }, atan2_partial},
  {Op::sinpi, "sinpi", 1, arithmetic, {.range = unit, .parity = odd, .growth = periodic},
   [](X x) { return std::sin(pi * std::remainder(x[0], 2)); }, [](Expr e, int) { return pi * apply(Op::cospi, e[0]); }},
  {Op::cospi, "cospi", 1, arithmetic, {.range = unit, .parity = even, .growth = periodic},
   [](X x) { return std::cos(pi * std::remainder(x[0], 2)); }, [](Expr e, int) { return -pi * apply(Op::sinpi, e[0]); }},
  {Op::sinh, "sinh", 1, function, {.monotonicity = rising, .parity = odd, .growth = exponential},
   [](X x) { return std::sinh(x[0]); }, [](Expr e, int) { return apply(Op::cosh, e[0]); }},
  {Op::cosh, "cosh", 1, function, {.range = {.low = 1}, .monotonicity = rising_in_magnitude, .parity = even, .growth = exponential},
   [](X x) { return std::cosh(x[0]); }, [](Expr e, int) { return apply(Op::sinh, e[0]); }},
  {Op::tanh, "tanh", 1, function, {.range = unit, .monotonicity = rising, .parity = odd, .growth = saturating, .ulps = 3.5},
   [](X x) { return std::tanh(x[0]); }, [](Expr e, int) { return 1 - e * e; }},
  {Op::asinh, "asinh", 1, function, {.monotonicity = rising, .parity = odd},
   [](X x) { return std::asinh(x[0]); }, [](Expr e, int) { return 1 / apply(Op::hypot, e[0], number(e, 1)); }},
  {Op::acosh, "acosh", 1, function, {.domain = {.low = 1}, .range = not_negative, .monotonicity = rising},
   [](X x) { return std::acosh(x[0]); }, [](Expr e, int) { return inverse_root(e[0] - 1) * apply(Op::rsqrt, e[0] + 1); }},
  {Op::atanh, "atanh", 1, function, {.domain = unit, .monotonicity = rising, .parity = odd},
   [](X x) { return std::atanh(x[0]); }, [](Expr e, int) { return 1 / one_minus_square(e[0]); }},
});
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (size_t i = 0; i < table.size(); ++i)
    if (table[i].op != static_cast<Op>(i)) return false;
  return table.back().op == Op::atanh;
}
static_assert(rows_follow_the_enum());

}  // namespace

const OpInfo& info(Op op) { return table[std::to_underlying(op)]; }

std::span<const OpInfo> all_ops() { return table; }

std::optional<Op> find_function(std::string_view name) {
  for (const OpInfo& row : table)
    if (row.kind == function && row.name == name) return row.op;
  return std::nullopt;
}

}  // namespace odec::symbolic
