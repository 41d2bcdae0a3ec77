// Midpoint-radius arithmetic: how far an expression can be from its value while its symbols move. It is exact
// for polynomials, and to first or second order for other functions. It costs a fraction of `enclose`, since
// it needs each function at one point only.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

class Radii {
 public:
  // Each key of `radii`, which need not be a symbol, moves by up to its radius, independently of the others.
  explicit Radii(ExprMap<Expr> radii) : remainders_(std::move(radii)) {}
  // The symbols move together, by up to one step either way along each of the `directions`. What cancels to
  // first order then does not count. Only nodes under `roots` may be asked about.
  Radii(std::span<const Expr> roots, std::span<const ExprMap<Expr>> directions);

  Expr of(Expr node);
  // What the directions account for. The rest is a bound in which nothing cancels.
  Expr to_first_order(Expr node) const { return slopes_.at(node); }

 private:
  Expr radius(Expr node) const;
  Expr higher_order(Expr node) const;

  ExprMap<Expr> slopes_;      // the part of each radius that the directions account for
  ExprMap<Expr> remainders_;  // and the rest
};

}  // namespace odec::symbolic
