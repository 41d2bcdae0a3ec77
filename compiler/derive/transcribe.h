#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// The model's variables, events and outputs as a Problem, still over its parameters and without its
// constraints. `run_inputs` has just the three symbols of the schedule.
Problem transcribe(const model::Model& model, bool has_doses, bool has_sensitivities);

}  // namespace odec::derive
