#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Gives every variable an equation: a rate, or a residual that can be solved for it. Constraints that cannot
// be solved for their unknowns are differentiated until they can, and stay on as invariants.
void reduce_constraints(Problem& problem, std::vector<model::Constraint> constraints);

}  // namespace odec::derive
