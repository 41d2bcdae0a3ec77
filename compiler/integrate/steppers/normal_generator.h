#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// Standard normal numbers, keyed by the seed, the run's number in the whole batch, and the step. Philox gives
// uniform u and v, and the Box-Muller transform makes √(−2·log u)·(cos 2πv, sin 2πv) of them.
class NormalGenerator {
 public:
  NormalGenerator(Run& run, size_t per_step);

  void restart() { kept_round_ = -1; }
  Vec draw(Int step);

 private:
  void generate(Int round, const LocalArray<Real>& normals) const;

  Run& run_;
  size_t per_step_;
  // The generator gives four at once, so a round of it serves several steps that need one or two.
  int log_steps_in_round_;
  LocalArray<Real> kept_;
  Var<Int> kept_round_;
};

}  // namespace odec::integrate
