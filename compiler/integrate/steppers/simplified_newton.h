// The simplified Newton iteration: one factorisation serves all stages and iterations of a step.
#pragma once

#include "compiler/integrate/stepper.h"

namespace odec::integrate {

// Adds `correction` of the increments to them until they have converged, and tells whether they have. It
// gives up early on slow progress, and leaves out a correction that is larger than the one before.
Bool iterate_newton(const Run& run, const Tolerance& tolerance, const Vec& y,
                    std::span<const VecVar> increments,
                    const std::function<std::vector<Vec>(const std::vector<Vec>&)>& correction);

// Fills in the trial that `result` makes of the stages. `solve` linearises at the newest iterate, iterates,
// and returns a trial that says whether it converged, and with what error. An adaptive step that fails is
// better retried shorter. A fixed one has no choice but to solve again, which is Newton's full method.
Trial solve_step(const Run& run, Bool is_fixed, const std::function<Trial()>& solve,
                 const std::function<Trial()>& result);

}  // namespace odec::integrate
