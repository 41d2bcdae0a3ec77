// Reverse-mode differentiation. It takes a few operations for each node, however many variables there are.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

struct WeightedRoot {
  Expr root;
  Expr weight;  // is not differentiated
};

// The vector-Jacobian product: the sum of weight·∂root/∂v, for each of the `variables` v that a root reads.
// Like `differentiate`, it stays finite where a branch that is not taken, or an overflow that is absorbed,
// has no finite slope.
ExprMap<Expr> pull_back(std::span<const WeightedRoot> roots, const ExprSet& variables);

}  // namespace odec::symbolic
