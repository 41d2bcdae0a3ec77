// Products of a dense matrix with a vector. As loops of their own they need no tables of indices, and keep
// their sums in registers.
#pragma once

#include "compiler/numerics/evaluate.h"

namespace odec::numerics {

struct DenseProduct {
  std::vector<Expr> sources;
  std::vector<Expr> rows;       // symbols that stand for the results
  std::vector<double> weights;  // source by source
  // Without those, a weight is in the buffer of matrices, at its row's offset plus its source's.
  std::vector<double> row_offsets;
  std::vector<double> source_offsets;
  bool is_absolute = false;
};

struct WithProducts {
  std::vector<Expr> roots;
  std::vector<DenseProduct> products;  // each may use the rows of those before it
};

// Those with literal weights, among the sums of a formula. A missing weight becomes 0, so a source that is
// not finite spoils every row.
WithProducts find_dense_products(std::span<const Expr> roots, const ExprSet& variables);

using MatrixBuffer = std::function<Pointer<Real>()>;

// Like evaluate_rolled. The computation's nodes include those of the sources.
void evaluate_with_products(const Computation& computation, std::span<const DenseProduct> products,
                            const MatrixBuffer& matrices, const LocalArray<Real>& results);

}  // namespace odec::numerics
