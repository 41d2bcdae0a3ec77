// Terms of the equations that can change within a narrow range of the variables, and are flat on either side
// of it. A step can cross that range without a trace in its estimate of the error.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// A pulse is negligible where its exponent is beyond this.
inline constexpr double negligible_exponent = 36;

// Roughly the negative logarithm of each pulse: a bell such as exp(-(x/w)^2), 1/cosh(x/w) or cos(x)^50, a
// bump such as max(w - abs(x), 0)^2, or one of two steep edges such as tanh(x/w).
std::vector<Expr> pulse_exponents(const Problem& problem);

// Of quotients of polynomials, those that are not 0 where the variables are, as in x/(K + x) or
// 1/(1 + (x/w)^2). Left out are those
// whose poles something may absorb.
std::vector<Expr> saturating_denominators(const Problem& problem);

}  // namespace odec::derive
