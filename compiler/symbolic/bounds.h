#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

struct Bounds {
  Expr low;
  Expr high;
};

// Interval arithmetic: bounds on each root while the given symbols stay within theirs. Rounding is ignored.
std::vector<Bounds> enclose(std::span<const Expr> roots, ExprMap<Bounds> known);

}  // namespace odec::symbolic
