#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// The value at a fixed point in general position, where every symbol lies between 0.5 and 1.5. Each `trial`
// is another such point.
double probe(Expr e, int trial);

// Whether two expressions are the same function, up to rounding. Analytic functions that agree at points in
// general position agree everywhere; of others this says nothing.
bool is_same_function(Expr a, Expr b);

}  // namespace odec::symbolic
