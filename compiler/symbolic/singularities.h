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

// literal * rest * exprel(argument), or the same over exprel(argument), which is always positive.
struct ExprelMultiple {
  Expr argument;
  double literal;
  Expr rest;
};
// If `remove_singularities` has made the expression of such a product.
std::optional<ExprelMultiple> as_multiple_of_exprel(Expr e, double epsilon);

}  // namespace odec::symbolic
