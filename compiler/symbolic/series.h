#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// The Taylor series of expressions, one order at a time, by the recurrences of automatic differentiation.
// Order k costs O(k) operations for each product, and no function is called beyond order 0. A branch or a
// kink keeps the side that it has at order 0.
//
// Beyond order 0, a product is linear in its factors' newest coefficients, plus a convolution of the older
// ones. So sums of products are gathered into one such form, and only the series that some convolution reads
// are kept. That saves arithmetic, and above all registers.
class Series {
 public:
  Series(std::span<const Expr> roots, std::span<const Expr> variables);
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;

  // Takes the next coefficient of each variable, from order 1 on, and gives that of each root. Order 0 of any
  // expression is the expression itself.
  std::vector<Expr> extend(std::span<const Expr> coefficients);

 private:
  static constexpr size_t none = -1;
  // At order k: weight * a[k], or with `b`, weight * the sum of a[j]*b[k - j] for 0 < j < k.
  struct Term {
    Expr weight;
    size_t a;
    size_t b = none;
  };
  using Form = std::vector<Term>;  // a sum; empty for what does not vary

  struct Kept {
    std::function<Expr()> next;      // null for a variable
    std::vector<Expr> coefficients;  // from order 1
  };

  void include(Expr root);
  Form form_of(Expr node);
  Form guarded(Expr node, Form form);
  Form product(Expr a, Expr b);
  Form quotient(Form numerator, const Form& correction, Expr scale);
  Form power(Expr node, Expr exponent);
  Form by_chain_rule(std::span<const Expr> partials, std::span<const Expr> operands);
  Term single(Expr node);
  size_t keep(Form form, Expr scale);
  size_t keep(std::function<Expr()> next);

  Expr at(size_t kept, size_t order) const { return kept_[kept].coefficients[order - 1]; }
  Expr newest(const Form& form) const;

  Graph* graph_ = nullptr;
  std::vector<Kept> kept_;  // the variables first; each needs the newest coefficient only of those before it
  ExprMap<Form> forms_;
  ExprMap<int> uses_;
  ExprSet can_overflow_;
  std::vector<Expr> partials_;  // whose series are still to be included
  std::vector<Term> roots_;
  size_t order_ = 0;
};

}  // namespace odec::symbolic
