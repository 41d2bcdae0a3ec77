#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// The Taylor series of expressions, one order at a time, by the recurrences of automatic differentiation.
// Order k costs O(k) operations for each nonlinear node, and no function is called beyond order 0. A branch
// or a kink keeps the side that it has at order 0.
class Series {
 public:
  Series(std::span<const Expr> roots, std::span<const Expr> variables);

  // Takes the next coefficient of each variable, from order 1 on, and gives that of each root. Order 0 of any
  // expression is the expression itself.
  std::vector<Expr> extend(std::span<const Expr> coefficients);

 private:
  void include(Expr root);
  Expr coefficient(Expr node, size_t order) const;
  Expr convolve(Expr a, Expr b, size_t first, size_t last) const;
  Expr square(Expr a, size_t first) const;
  Expr power(Expr node, Expr exponent) const;
  Expr by_chain_rule(Expr node) const;
  Expr next_coefficient(Expr node) const;

  std::vector<Expr> roots_;
  std::vector<Expr> variables_;
  std::vector<Expr> nodes_;                  // those that vary, operands first
  ExprMap<std::vector<Expr>> coefficients_;  // of the nodes that vary
  ExprSet fixed_;
  size_t order_ = 0;
};

}  // namespace odec::symbolic
