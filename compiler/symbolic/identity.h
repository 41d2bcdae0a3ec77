// Whether two expressions are the same function.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// A proof that a = b wherever both have a value. Both are multiplied out, as quotients of polynomials in
// their symbols and function calls. Coefficients may differ by the rounding of the literals that make them
// up, so 0.1*(V + 40) is 0.1*V + 4. False means only that no proof was found.
bool is_provably_equal(Expr a, Expr b);

// The value at one fixed point in general position, where every symbol lies between 0.5 and 1.5. It can
// refute an identity or suggest one, but never prove it.
double value_at_sample_point(Expr e);

}  // namespace odec::symbolic
