#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// The Taylor coefficients of the solution in (t - t0)/scale, from order 1 to `order`, all variables of one
// order together. With a scale near the step's length they stay in range, whatever the units of time.
std::vector<Expr> taylor_coefficients(const Problem& problem, Expr scale, int order);

}  // namespace odec::derive
