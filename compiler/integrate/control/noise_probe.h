// A sensitivity that is 0 by a symmetry, as where a parameter only scales a state, is computed as a
// difference of equal terms. It is then rounding noise, and so is every tangent downstream of it, though
// those have no terms that cancel. No step can give noise relative accuracy.
//
// So the noise is measured: the variables are moved by a few roundings, and the change in the rates is
// carried through the step. Unlike a bound from the sizes of the terms, that knows which errors cancel, as in
// a fast reversible reaction, and which a stiff variable damps.
#pragma once

#include "compiler/integrate/rhs.h"

namespace odec::integrate {

class NoiseProbe {
 public:
  // Applies (shift·M − J)⁻¹ of an implicit step. An explicit one has none.
  using Solve = std::function<Vec(const Vec&)>;

  NoiseProbe(Run& run, const RightHandSide& rhs);

  void start();
  // Nothing is measured until a step shows signs of noise.
  void suspect() { wait_ = 0; }
  // For each attempt. `use` measures, and returns whether that changed anything. Otherwise the pause doubles.
  void when_due(Bool is_possible, const std::function<Bool()>& use);
  // The magnitude of each variable's noise after a step from `y`, or 0 where that is no more than the
  // rounding of a variable with these `scales`.
  Vec measure(const Vec& y, const Vec& scales, Real length, const Solve& solve);

 private:
  Vec change_of_rates(const Vec& y) const;

  Run& run_;
  const Formula& rates_and_product_;
  Var<Int> count_;  // each measurement has another pattern, so that none cancels for good
  Var<Int> pause_;  // in steps
  Var<Int> wait_;   // what is left of it, or negative
};

}  // namespace odec::integrate
