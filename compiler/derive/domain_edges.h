#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// A solution may reach the edge of a root's domain, or rest on it, as a draining tank does. The solver's
// error then takes the argument just past the edge, where the root has no value. This holds such arguments at
// the edge, and lists their `domain_margins`, by which the kernel checks that they are past it by no more
// than their own error. It comes before the switches are locked.
void clamp_to_domains(Problem& problem);

// The argument of a root as it was written.
Expr without_clamp(Expr argument);

}  // namespace odec::derive
