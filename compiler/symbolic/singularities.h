#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Rewrites quotients such as x/(exp(x) - 1) or sin(x)/x, however they are scaled, shifted or spread over a
// product, so that they take their limit and are accurate near it, and so are their derivatives. `epsilon`
// is the spacing of the numbers near 1 in the precision that will evaluate them.
std::vector<Expr> remove_singularities(std::span<const Expr> roots, double epsilon);

// Whether it could miss one for an array's sake: in literals that differ between elements, or in elements of
// another formula.
bool may_hide_singularities(std::span<const Expr> roots);

}  // namespace odec::symbolic
