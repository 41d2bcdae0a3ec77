// Sensitivities and the Lyapunov exponent, as more variables, outputs and summaries of the same problem.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Differentiates the problem by each of its `perturbations`, which then become 0. It comes after the switches
// are locked, so that the equations are smooth; what happens at a switch goes into `jumps`.
void add_tangents(Problem& problem);

}  // namespace odec::derive
