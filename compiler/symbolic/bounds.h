#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

struct Bounds {
  Expr low;
  Expr high;
};

// Interval arithmetic: bounds on each root while the given symbols stay within theirs. Rounding is ignored.
std::vector<Bounds> enclose(std::span<const Expr> roots, ExprMap<Bounds> known);

// One operation, whose operands have bounds.
Bounds enclose_node(Expr node, const ExprMap<Bounds>& known);

// A bound on the terms that cancel in a sum of products, and so on its rounding error.
// `sizes` gives those of some symbols; the rest count with their magnitudes.
std::vector<Expr> size_of_terms(std::span<const Expr> roots, ExprMap<Expr> sizes);
inline Expr size_of_terms(Expr root) { return size_of_terms(std::span(&root, 1), {}).front(); }

}  // namespace odec::symbolic
