#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Writes each exp among the `candidates` as an exp2. Of those that have the form exp(a*x + b) for one x,
// each whose a is a small multiple of another's becomes a constant times a power of that one. Gating
// equations have many such families.
std::vector<Expr> share_exponentials(std::span<const Expr> roots, const ExprSet& candidates);

}  // namespace odec::symbolic
