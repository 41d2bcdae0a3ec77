// Where expressions stop being analytic, by the rows of their primitives.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

enum class Singularity {
  pole,
  logarithmic,  // infinite too, but too weakly to have a shape of its own
  root,         // finite, at the edge of the domain
};

// `node` is singular where `argument` is 0, if `applies` holds. Where the node has a domain, the argument is
// positive inside it.
struct SingularPoint {
  Expr node;
  Singularity kind;
  Expr argument;
  Expr applies;  // the node's branch is taken, and its exponent is one that is singular
};

// Those whose arguments vary. A pole that only the second formula of a blend has is removable, and left out.
std::vector<SingularPoint> find_singular_points(std::span<const Expr> roots, std::span<const Expr> variables);

// For each operation under `roots`, the condition on which the selects above it use its value. That of an
// array may differ between its elements.
ExprMap<Expr> conditions_of_use(std::span<const Expr> roots);

}  // namespace odec::symbolic
