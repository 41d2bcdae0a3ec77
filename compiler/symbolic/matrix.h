// Products of large matrices with vectors, as a few nodes for each row in place of one for each entry.
//
// Op::component(j, s) is the vector that has s in place j and zeros elsewhere, Op::join is the sum of two
// vectors, and Op::dot(r, v) is the product of row r with v. The constant 0 also serves as the zero vector.
// All three are linear in their vectors, and nothing else takes a vector as an operand.
#pragma once

#include "compiler/symbolic/arrays.h"

namespace odec::symbolic {

// Its entries are finite.
struct Matrix {
  std::string name;  // of a parameter, whose entries a job may replace; empty where they are fixed
  size_t columns = 0;
  std::vector<double> entries;  // row by row

  size_t rows() const { return entries.size() / columns; }
};

struct MatrixRow {
  size_t matrix = 0;  // its place in Graph::matrices
  size_t row = 0;
  bool is_transposed = false;  // so that `row` counts the matrix's columns
  bool is_absolute = false;    // with the magnitudes of its entries
};

// Adds the matrix to the graph's, unless it is among them.
size_t matrix_number(Graph& graph, const std::shared_ptr<const Matrix>& matrix);

struct Component {
  size_t place;
  Expr value;
};

inline bool is_vector(Expr e) { return e.op() == Op::component || e.op() == Op::join; }
inline bool is_linear_algebra(Expr e) { return is_vector(e) || e.op() == Op::dot; }
inline bool is_linear_map(Expr e) { return is_linear_algebra(e) || is_indexing(e); }

Expr make_vector(Graph& graph, std::span<const Expr> elements);
std::vector<Component> components_of(Expr vector);

Expr dot(const MatrixRow& row, Expr vector);
MatrixRow row_of(Expr dot);
// A literal, or for a matrix that can be replaced, a product with a unit vector.
Expr matrix_entry(Graph& graph, const MatrixRow& row, size_t column);
double default_entry(const Graph& graph, const MatrixRow& row, size_t column);

// The node's linear map, applied to what `of` gives for its operands: to derivatives, say.
Expr map_linearly(Expr node, const std::function<Expr(Expr)>& of);
// The same with the magnitudes of the matrix's entries: to bounds on errors, say.
Expr map_magnitudes(Expr node, const std::function<Expr(Expr)>& of);

bool has_products(std::span<const Expr> roots);
// Writes the products out as sums. Throws UserError past `max_written_terms`.
std::vector<Expr> expand_products(std::span<const Expr> roots);
// Throws UserError if so many terms of products are too many to be written out.
void check_written_terms(size_t terms);

}  // namespace odec::symbolic
