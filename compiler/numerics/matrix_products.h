// The products that a formula has as Op::dot, and the buffer in which a kernel finds their matrices.
#pragma once

#include "compiler/numerics/dense_products.h"

namespace odec::numerics {

// Where each of the graph's matrices starts in the buffer, and last the buffer's length. In it a matrix is
// stored column by column, so that the threads of a team read neighbouring entries.
std::vector<size_t> matrix_offsets(const symbolic::Graph& graph);

// In operations.
size_t product_cost(Expr dot);

// Takes out those for which `is_computed` holds.
WithProducts extract_matrix_products(std::span<const Expr> roots,
                                     const std::function<bool(Expr)>& is_computed);

}  // namespace odec::numerics
