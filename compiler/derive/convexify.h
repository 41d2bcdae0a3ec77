// Filippov's convex combination of a formula's values on the two sides of each surface that the solution
// slides along. For several surfaces it is multilinear in their shares (Alexander and Seidman, 1998).
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::derive {

// Stand-ins are symbols for the nodes that jump on a surface. Each map gives their values.
struct SurfaceSides {
  symbolic::Expr is_held;
  symbolic::Expr share;  // from -1 below to 1 above, so that a weak force of friction keeps its digits
  symbolic::ExprMap<symbolic::Expr> above;
  symbolic::ExprMap<symbolic::Expr> below;
  symbolic::ExprMap<symbolic::Expr> free;  // while the surface is not held
};

// The results have no stand-ins. There are none if a function of many switches at once, which takes its value
// on every combination of their sides, would make them too large.
std::optional<std::vector<symbolic::Expr>> convexify(std::span<const symbolic::Expr> roots,
                                                     std::span<const SurfaceSides> surfaces);

}  // namespace odec::derive
