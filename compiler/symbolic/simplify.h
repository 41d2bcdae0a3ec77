#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

enum class Rounding {
  free,
  as_written,  // for values that are compared or rounded later
};

// Rewrites `roots` into the cheapest form to evaluate, changing only their rounding. It is the last step
// before code: the result uses fma, reciprocal, exp2 and sinpi.
//
// Work that depends on none of the `variables` is taken to be free, and is left as written. Sums keep their
// order. Where a last bit can matter (in a comparison, under floor or %, at the edge of a root's domain) the
// arithmetic stays as written.
std::vector<Expr> simplify(std::span<const Expr> roots, const ExprSet& variables, Expr time,
                           Rounding rounding = Rounding::free);

}  // namespace odec::symbolic
