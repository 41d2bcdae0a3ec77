// Terms of the equations that can change within a narrow range of the variables, and are flat on either side
// of it. A step can cross that range without a trace in its estimate of the error.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// For each bell curve, as exp(-(x/w)^2) or 1/cosh(x/w), roughly the negative of its logarithm.
std::vector<Expr> bell_exponents(const Problem& problem);

// Polynomials that are not 0 where the variables are, as in x/(K + x) or 1/(1 + (x/w)^2). Left out are those
// whose poles something may absorb.
std::vector<Expr> saturating_denominators(const Problem& problem);

}  // namespace odec::derive
