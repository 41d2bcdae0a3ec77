#pragma once

#include "compiler/integrate/step_function.h"
#include "compiler/numerics/subdivide.h"

namespace odec::integrate {

// A quadrature rule cannot see a spike between its nodes, such as exp(-(x/1e-3)^2) within a long step. This
// bounds the factors of an expression that could make one, and compares the bounds with what the nodes see.
class SpikeWatch {
 public:
  // Nothing for an expression that has no such factors, such as a polynomial.
  static std::optional<SpikeWatch> of(Run& run, Expr subject);
  SpikeWatch(Run& run, std::vector<Expr> factors) : factors_(run, std::move(factors), 3) {}

  // The height below which a spike does not matter, for each factor. The arc is that of all variables.
  Vec floors(const DenseOutput& dense) const;
  // `reach` is how far the outer nodes lie from the cell's middle, as a share of its width.
  Bool may_hide_spike(const DenseOutput& dense, const Subinterval& piece, double reach,
                      const Vec& floors) const;

 private:
  Vec heights(const DenseOutput& own) const;

  StepEnclosure factors_;
};

}  // namespace odec::integrate
