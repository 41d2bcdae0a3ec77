#include "tests/oracle/functions.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/support/errors.h"

namespace odec::oracle {
namespace {

using enum Behaviour;
using Out = mpfr_ptr;
using In = mpfr_srcptr;

template <int (*function)(Out, In, mpfr_rnd_t)>
void unary(Out r, In a, In /*unused*/) {
  function(r, a, MPFR_RNDN);
}

template <int (*function)(Out, In, In, mpfr_rnd_t)>
void binary(Out r, In a, In b) {
  function(r, a, b, MPFR_RNDN);
}

template <int (*holds)(In, In)>
void comparison(Out r, In a, In b) {
  mpfr_set_si(r, holds(a, b) != 0, MPFR_RNDN);
}

void is_nonzero(Out r, In a, In /*unused*/) { mpfr_set_si(r, !mpfr_zero_p(a), MPFR_RNDN); }

void log_gamma(Out r, In a, In /*unused*/) {
  int sign = 0;
  mpfr_lgamma(r, &sign, a, MPFR_RNDN);
}

// The C library lacks it.
long double digamma(long double a) {
  MPFR_DECL_INIT(x, 128);
  mpfr_set_ld(x, a, MPFR_RNDN);
  mpfr_digamma(x, x, MPFR_RNDN);
  return mpfr_get_ld(x, MPFR_RNDN);
}

// clang-format off
#define OF(formula) []<class T>(T a, [[maybe_unused]] T b) -> T { return (formula); }

// 0/0 stands for a derivative that does not exist, or is not known here.
const Primitive primitives[] = {
  {"negate", exact, OF(-a), unary<mpfr_neg>, {"-1"}},
  {"abs", exact, OF(std::abs(a)), unary<mpfr_abs>, {"if a == 0 then 0/0 else sign(a)"}},
  {"min", exact, OF(std::min(a, b)), binary<mpfr_min>, {"if a == b then 0/0 else a < b", "if a == b then 0/0 else b < a"}},
  {"max", exact, OF(std::max(a, b)), binary<mpfr_max>, {"if a == b then 0/0 else a > b", "if a == b then 0/0 else b > a"}},
  {"less", step, OF(a < b), comparison<mpfr_less_p>},
  {"less_equal", step, OF(a <= b), comparison<mpfr_lessequal_p>},
  {"is_nonzero", step, OF(a != 0), is_nonzero},
  {"floor", step, OF(std::floor(a)), unary<mpfr_rint_floor>},
  {"round", step, OF(std::round(a)), unary<mpfr_rint_round>},
  {"add", arithmetic, OF(a + b), binary<mpfr_add>, {"1", "1"}},
  {"subtract", arithmetic, OF(a - b), binary<mpfr_sub>, {"1", "-1"}},
  {"multiply", arithmetic, OF(a * b), binary<mpfr_mul>, {"b", "a"}},
  {"divide", arithmetic, OF(a / b), binary<mpfr_div>, {"1/b", "-r/b"}},
  {"power", power, OF(std::pow(a, b)), binary<mpfr_pow>, {"if a == 0 and b < 1 then 0/0 else b*a^(b - 1)", "r*log(a)"}},
  {"sqrt", smooth, OF(std::sqrt(a)), unary<mpfr_sqrt>, {"if r == 0 then 0/0 else 0.5/r"}},
  {"cbrt", smooth, OF(std::cbrt(a)), unary<mpfr_cbrt>, {"if r == 0 then 0/0 else 1/(3*r*r)"}},
  {"hypot", smooth, OF(std::hypot(a, b)), binary<mpfr_hypot>, {"a/r", "b/r"}},
  {"exp", smooth, OF(std::exp(a)), unary<mpfr_exp>, {"r"}},
  {"expm1", smooth, OF(std::expm1(a)), unary<mpfr_expm1>, {"exp(a)"}},
  {"log", smooth, OF(std::log(a)), unary<mpfr_log>, {"1/a"}},
  {"log1p", smooth, OF(std::log1p(a)), unary<mpfr_log1p>, {"1/(1 + a)"}},
  {"erf", smooth, OF(std::erf(a)), unary<mpfr_erf>, {"2/sqrt(pi)*exp(-a*a)"}},
  {"erfc", smooth, OF(std::erfc(a)), unary<mpfr_erfc>, {"-2/sqrt(pi)*exp(-a*a)"}},
  {"gamma", Behaviour::gamma, OF(std::tgamma(a)), unary<mpfr_gamma>, {"r*digamma(a)"}},
  {"lgamma", Behaviour::gamma, OF(std::lgamma(a)), log_gamma, {"digamma(a)"}},
  {"digamma", Behaviour::gamma, OF(digamma(a)), unary<mpfr_digamma>, {"0/0"}},
  {"sin", wave, OF(std::sin(a)), unary<mpfr_sin>, {"cos(a)"}},
  {"cos", wave, OF(std::cos(a)), unary<mpfr_cos>, {"-sin(a)"}},
  {"asin", smooth, OF(std::asin(a)), unary<mpfr_asin>, {"1/sqrt(1 - a*a)"}},
  {"acos", smooth, OF(std::acos(a)), unary<mpfr_acos>, {"-1/sqrt(1 - a*a)"}},
  {"atan", smooth, OF(std::atan(a)), unary<mpfr_atan>, {"1/(1 + a*a)"}},
  {"atan2", smooth, OF(std::atan2(a, b)), binary<mpfr_atan2>, {"b/(a*a + b*b)", "-a/(a*a + b*b)"}},
  {"sinh", smooth, OF(std::sinh(a)), unary<mpfr_sinh>, {"cosh(a)"}},
  {"cosh", smooth, OF(std::cosh(a)), unary<mpfr_cosh>, {"sinh(a)"}},
  {"tanh", smooth, OF(std::tanh(a)), unary<mpfr_tanh>, {"1 - r*r"}},
  {"asinh", smooth, OF(std::asinh(a)), unary<mpfr_asinh>, {"1/sqrt(a*a + 1)"}},
  {"acosh", smooth, OF(std::acosh(a)), unary<mpfr_acosh>, {"1/sqrt(a*a - 1)"}},
  {"atanh", smooth, OF(std::atanh(a)), unary<mpfr_atanh>, {"1/(1 - a*a)"}},
};

#undef OF

const std::map<std::string_view, std::string_view> definitions{
  {"greater", "b < a"},
  {"greater_equal", "b <= a"},
  {"equal", "min(a <= b, b <= a)"},
  {"not_equal", "max(a < b, b < a)"},
  {"and", "min(is_nonzero(a), is_nonzero(b))"},
  {"or", "max(is_nonzero(a), is_nonzero(b))"},
  {"not", "if a then 0 else 1"},
  {"sign", "if a > 0 then 1 else if a < 0 then -1 else 0"},
  {"ceil", "-floor(-a)"},
  {"modulo", "a - b*floor(a/b)"},
  {"tan", "sin(a)/cos(a)"},
  {"log2", "log(a)/log(2)"},
  {"log10", "log(a)/log(10)"},
  // The term a/2 is 0, but gives the slope.
  {"exprel", "if a == 0 then 1 + a/2 else expm1(a)/a"},
};
// clang-format on

}  // namespace

const Primitive* find_primitive(std::string_view name) {
  const Primitive* row = std::ranges::find(primitives, name, &Primitive::name);
  return row == std::end(primitives) ? nullptr : row;
}

std::string_view definition_of(std::string_view name) {
  if (!definitions.contains(name)) internal_error("the oracle lacks the function " + std::string(name));
  return definitions.at(name);
}

}  // namespace odec::oracle
