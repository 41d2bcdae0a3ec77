#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// How far the arguments of periodic functions move in a step, to first order, in radians and with a sign.
// They are formulas of the time and the variables at the step's end, of the variables' changes, and of its
// length.
struct PhaseAdvances {
  std::vector<Expr> changes;
  Expr length;
  std::vector<Expr> values;
};

PhaseAdvances derive_phase_advances(const Problem& problem, std::span<const Expr> roots);

}  // namespace odec::derive
