// What can be proved of expressions, for all values of their symbols.
#pragma once

#include "compiler/symbolic/bounds.h"

namespace odec::symbolic {

// How expressions depend on a set of variables. Each node is analysed once, when it is first asked about.
class Facts {
 public:
  static constexpr int not_polynomial = 1 << 20;  // above every degree

  // A variable need not be a symbol.
  explicit Facts(std::span<const Expr> variables);
  // For a symbol that no question has met so far.
  void add_variable(Expr symbol, int degree = 1) { degrees_[symbol] = degree; }

  // An upper bound on the degree as a polynomial in the variables.
  int degree(Expr e);
  int degree(std::span<const Expr> expressions);
  bool varies(Expr e) { return degree(e) > 0; }

  // Bounds on its value, whatever those of the symbols are.
  Interval range(Expr e);

 private:
  ExprMap<int> degrees_;
  ExprMap<Bounds> ranges_;  // literals
};

// Where the first operand must lie for the node to have a value.
Interval domain_of(Expr node);
inline bool has_limited_domain(Expr node) { return domain_of(node) != Interval{}; }

// The condition on which a power with this exponent is 0 at 0, and has no value below.
Expr is_root_exponent(Expr exponent);

// Whether the operation can overflow for operands of ordinary size.
bool grows_exponentially(Expr node);
// Whether the result can stay finite when this operand overflows.
bool absorbs_overflow(Expr node, int operand);

}  // namespace odec::symbolic
