// Expressions that are the same but for their leaves, as those of an array's elements are.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

struct Skeleton {
  // Equal for two expressions if replacing their variables and their fixed parts, in order, makes them equal.
  std::vector<int> code;
  std::vector<Expr> variables;  // each once
  std::vector<Expr> fixed;      // the largest parts that do not vary, once for each use
};

class SkeletonMaker {
 public:
  // It serves the expressions under `roots`. Time varies, but is no variable that could be replaced.
  SkeletonMaker(std::span<const Expr> roots, std::span<const Expr> variables, Expr time);

  // Nothing for a large expression, and for one with an operation whose operands are not plain values.
  std::optional<Skeleton> of(Expr e) const;
  // `e` with others in the place of its fixed parts.
  Expr with_fixed(Expr e, std::span<const Expr> fixed) const;

 private:
  // Those of a commutative operation in an order that does not depend on the leaves.
  std::vector<Expr> operands_of(Expr node) const;
  bool add(Expr e, Skeleton& skeleton, std::vector<Expr>& seen) const;
  Expr rebuild(Expr e, std::span<const Expr>& fixed, ExprMap<Expr>& done) const;

  Expr time_;
  ExprMap<std::uint64_t> shapes_;  // a hash for each node that varies
};

}  // namespace odec::symbolic
