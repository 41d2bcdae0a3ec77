#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Replaces the primes in outputs and events by derivatives along the solution. Where that takes the rate of
// an algebraic variable, all of theirs become algebraic variables too, bound by the constraints' derivatives.
void resolve_primes(Problem& problem);

}  // namespace odec::derive
