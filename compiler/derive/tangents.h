// Sensitivities and the Lyapunov exponent, as more variables, outputs and summaries of the same problem.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Throws UserError if the problem has no derivatives that either mode can find.
void check_differentiable(const Problem& problem);

// Differentiates the problem by each of its `perturbations`, which then become 0. It comes after the switches
// are locked, so that the equations are smooth; what happens at a switch goes into `jumps`.
// With `are_settable`, a run can give the first values of the states' sensitivities.
void add_tangents(Problem& problem, bool are_settable);

}  // namespace odec::derive
