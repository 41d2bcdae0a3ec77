// The body of a loop, expanded once with symbols for its indices, so that the turns need not be expanded one
// by one.
#pragma once

#include "compiler/model/large_matrix.h"

namespace odec::model {

using symbolic::ExprMap;

// An element whose subscripts depend on such indices. A symbol stands for it in the body.
struct ArrayAccess {
  Operand array;  // an item is null where the array has no such element; a matrix has the factor 1
  std::vector<Expr> subscripts;
};

// Its functions give null or nothing where a subscript is wrong; the caller then takes the turns one by one,
// which reports that.
class LoopBody {
 public:
  struct Dependence {
    bool on_inner = false;
    bool on_outer = false;
    bool is_numeric = false;  // known at compile time, once the indices are
  };

  // `accesses` must outlive this.
  LoopBody(Expr root, std::vector<Expr> outer, Expr inner, Range range, const ExprMap<ArrayAccess>& accesses);

  // A body with very many operations on its indices gains nothing, and the other functions must not be used.
  bool is_usable() const { return is_usable_; }
  Expr root() const { return root_; }
  Expr inner() const { return inner_; }
  Range range() const { return range_; }
  const ArrayAccess* access(Expr e) const;
  // Of a node of the body, or of an expression made of those.
  Dependence dependence(Expr e) const;

  // `outer` has the values of the outer indices.
  Expr at(Expr e, std::span<const double> outer, std::int64_t inner) const;
  // For all values of the inner index. The expression must be numeric.
  std::optional<std::vector<double>> tabulate(Expr e, std::span<const double> outer) const;

 private:
  // One number if it is the same for all values of the inner index.
  using Column = std::vector<double>;

  std::span<const Expr> inputs_of(Expr e) const;
  Dependence combined(Expr e) const;
  Expr at(Expr e, ExprMap<Expr>& known) const;
  bool tabulate(Expr e, ExprMap<Column>& known) const;

  Expr root_;
  std::vector<Expr> outer_;
  Expr inner_;
  Range range_;
  const ExprMap<ArrayAccess>& accesses_;
  mutable ExprMap<Dependence> dependences_;
  bool is_usable_ = true;
};

}  // namespace odec::model
