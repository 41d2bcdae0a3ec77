// Which implicit method `--method auto` takes, and when it takes one at once for a large model.
#pragma once

#include "compiler/integrate/cost_model.h"

namespace odec::integrate {

// The implicit method for all but large models.
inline constexpr std::string_view one_step_method = "rodas5p";

Method stiff_method(const derive::Problem& problem, Processor processor);

// For a model that is too large for its pilot run to take long steps. The first few show its fastest decay,
// and whether the solution is far slower.
bool starts_plainly_stiff(const derive::Problem& problem, const PilotRun& pilot);

}  // namespace odec::integrate
