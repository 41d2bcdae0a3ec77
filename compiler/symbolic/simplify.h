#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Rewrites `roots` into the cheapest form to evaluate, changing only their rounding. It is the last step
// before code: the result uses fma, reciprocal, exp2 and sinpi.
//
// Work that depends on none of the `variables` is taken to be free, so such factors are gathered, and they
// are left as written. Sums keep their order. Where a last bit can matter (in a comparison, under floor or %,
// at the edge of a root's domain) the arithmetic stays exact.
std::vector<Expr> simplify(std::span<const Expr> roots, const ExprSet& variables, Expr time);

}  // namespace odec::symbolic
