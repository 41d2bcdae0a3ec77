#pragma once

#include "compiler/integrate/run.h"
#include "compiler/numerics/dense_output.h"

namespace odec::integrate {

// The step of the solution that the costates are going back through; see derive::backward_problem.
//
// The backward problem's formulas have its polynomials written out. Where vectors are arrays, one loop
// evaluates those several times as fast, so the formulas that are made after this object get its results.
class ForwardSolution {
 public:
  explicit ForwardSolution(Run& backward);

  // As a polynomial in θ, of which only the coefficients are set.
  DenseOutput dense() const;
  // At a time of the backward problem.
  Vec at(Real time) const;

 private:
  Run& run_;
};

}  // namespace odec::integrate
