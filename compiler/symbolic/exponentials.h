#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Among the exp2(a*x + b) of one x, computes those whose a is a small multiple of another's as a constant
// times a power of that one. Gating equations have many such families.
std::vector<Expr> share_exponentials(std::span<const Expr> roots);

}  // namespace odec::symbolic
