#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// A chain of additions among the `varying` nodes, whose links nothing else uses.
struct LongSum {
  struct Term {
    Expr value;
    bool is_subtracted;
  };
  Expr top;
  std::vector<Term> terms;
};
std::vector<LongSum> long_sums(std::span<const Expr> roots, const ExprSet& varying, size_t least_terms);

// Turns each long chain of additions, or of min, max, `and` or `or`, among the `varying` nodes into a
// balanced tree. Its levels are few, and the operations in each are alike and independent, which suits loops.
std::vector<Expr> balance_long_chains(std::span<const Expr> roots, const ExprSet& varying);

}  // namespace odec::symbolic
