// Jacobians that stay sparse where equations are coupled through a sum. If many rates read one subexpression
// s(y) of many variables, such as a mean, then ∂f/∂y is dense. With s as one more unknown it is not:
//   [∂f/∂y  ∂f/∂s]
//   [∂s/∂y    −1 ]
// The Schur complement of this border is the whole Jacobian, so both give the same solutions for y.
#pragma once

#include "compiler/symbolic/derivative.h"

namespace odec::symbolic {

struct BorderedJacobian {
  size_t size;  // the variables, and then the border
  std::vector<MatrixEntry> entries;
};

// There are as many roots as variables. A small system gets no border.
BorderedJacobian bordered_jacobian(std::span<const Expr> roots, std::span<const Expr> variables,
                                   Products products = Products::written_out);

}  // namespace odec::symbolic
