// Matrices that are too large to become an expression for each entry, and products with matrices of any size.
#pragma once

#include <variant>

#include "compiler/model/value.h"
#include "compiler/symbolic/matrix.h"

namespace odec::model {

using symbolic::Expr;

// Up to this size, a matrix's entries are literals and parameters like any other.
constexpr size_t max_small_matrix_size = 10'000;

struct LargeMatrix {
  Shape shape;
  std::shared_ptr<const symbolic::Matrix> numbers;
  Expr factor;  // on all of them

  Expr at(size_t offset) const;
};

using Operand = std::variant<Value, LargeMatrix>;

const Shape& shape_of(const Operand& operand);
inline bool is_large_matrix(const Shape& shape) {
  return shape.ranges.size() == 2 && shape.size() > max_small_matrix_size;
}

// A LargeMatrix wherever the shape and the numbers allow one.
Operand array_of(symbolic::Graph& graph, const Shape& shape, std::vector<double> numbers, const Span& span);
Operand as_large_if_possible(Operand operand, const Span& span);
// Throws SourceError past `max_array_size`.
Value written_out(Operand operand, const Span& span);

// Of an operation with two operands, of which at least one is a LargeMatrix; nothing if it would not be one.
std::optional<Operand> combine_large(symbolic::Op op, const Operand& left, const Operand& right,
                                     const Span& span);

// A vector that rows are multiplied with.
class Multiplicand {
 public:
  Multiplicand(symbolic::Graph& graph, std::vector<Expr> elements)
      : graph_(&graph), elements_(std::move(elements)), vector_(make_vector(graph, elements_)) {}

  Expr times(const symbolic::MatrixRow& row) const;
  // As a plain sum, or null if the row is not sparse enough for that.
  Expr times_if_sparse(std::span<const double> row) const;

 private:
  symbolic::Graph* graph_;
  std::vector<Expr> elements_;
  Expr vector_;
};

// `left @ right`, for vectors and matrices. `charge` is told of the work before it is done.
// Unless `may_be_large`, both are Values and the result is plain sums.
Value matrix_product(symbolic::Graph& graph, Operand left, Operand right, bool may_be_large, const Span& span,
                     const std::function<void(size_t)>& charge);

}  // namespace odec::model
