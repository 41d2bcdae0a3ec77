// Products of a dense matrix of literals with a vector, found among the sums of a formula. As loops of their
// own they need no tables of indices, and keep their sums in registers.
#pragma once

#include "compiler/numerics/evaluate.h"

namespace odec::numerics {

struct DenseProduct {
  std::vector<Expr> sources;
  std::vector<Expr> rows;       // symbols that stand for the results
  std::vector<double> weights;  // source by source
};

struct WithProducts {
  std::vector<Expr> roots;
  std::vector<DenseProduct> products;  // each may use the rows of those before it
};

// A weight that is missing from such a matrix becomes 0, so a source that is not finite spoils every row.
WithProducts find_dense_products(std::span<const Expr> roots, const ExprSet& variables);

// Like evaluate_rolled. The computation's nodes include those of the sources.
void evaluate_with_products(const Computation& computation, std::span<const DenseProduct> products,
                            const LocalArray<Real>& results);

}  // namespace odec::numerics
