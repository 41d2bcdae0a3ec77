// From symbolic expressions to staged values.
#pragma once

#include "compiler/numerics/vec.h"
#include "compiler/symbolic/expr.h"

namespace odec::numerics {

using symbolic::Expr;
using symbolic::ExprMap;
using symbolic::ExprSet;

struct VecElement {
  const Vec* vector;
  size_t index;
};

struct Computation {
  std::vector<Expr> roots;
  Type type;
  ExprSet computed;         // the other nodes are literals, or are found by `locate`
  std::vector<Expr> order;  // of the computed nodes, for straight-line code
  ExprSet in_f64;           // computed in f64, whatever `type` is
  // `wanted` is the type that the leaf will be converted to.
  std::function<VecElement(Expr leaf, Type wanted)> locate;
  // For loops: where each root's elements go among the results, unless the roots are the results in order.
  std::vector<std::vector<size_t>> places;
  // Loops that would read their indices from tables are unrolled, if together they come to no more than this.
  size_t most_unrolled_operations = 0;

  bool is_leaf(Expr node) const { return !computed.contains(node); }
  Type type_of(Expr node) const { return in_f64.contains(node) ? Type::f64 : type; }
  size_t cost() const;
};

// In operations, with a library function counted as many.
inline size_t cost_of(Op op) { return static_cast<size_t>(traits(op).cost); }

// One node, over operands of any real type or Bool. A condition gives a Bool.
StagedValue evaluate_node(Op op, Type type, std::span<const StagedValue> operands);
Real as_real(Type type, StagedValue value);

// Straight-line code.
Vec evaluate_straight(Builder& builder, const Computation& computation);

// A loop for each kind of term that the expressions repeat. Every leaf must be in memory.
void evaluate_rolled(const Computation& computation, const LocalArray<Real>& results);
// The operations in those loops' bodies.
size_t rolled_code_size(const Computation& computation, const LocalArray<Real>& results);

}  // namespace odec::numerics
