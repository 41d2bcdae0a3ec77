#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// The nodes of `computed` under `roots`, operands first, in an order that keeps few values alive at once.
std::vector<Expr> schedule(std::span<const Expr> roots, const ExprSet& computed);

// How many results are still needed after each operation.
std::vector<size_t> live_values(std::span<const Expr> order, std::span<const Expr> roots);

}  // namespace odec::symbolic
