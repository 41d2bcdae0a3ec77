// What methods cost on a problem, from counted operations.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"
#include "compiler/integrate/pilot_run.h"

namespace odec::integrate {

// Roughly the arithmetic operations in one step.
double step_cost(const Method& method, const derive::Problem& problem);

// Whether a step is mostly one chain of dependent operations, which leaves a processor's units idle.
bool is_latency_bound(const Method& method, const derive::Problem& problem);

enum class Processor { cpu, gpu };
kernel::Layout choose_layout(const Method& method, const derive::Problem& problem, kernel::Type real,
                             Processor processor, bool allows_teams = true);

// The method that is expected to reach this tolerance soonest: an explicit one, or `implicit`. The pilot run
// may be empty.
Method cheapest_method(const derive::Problem& problem, kernel::Type real, Processor processor, double rtol,
                       const PilotRun& pilot, const Method& implicit);
Method cheapest_taylor_method(const derive::Problem& problem, kernel::Type real, double rtol);

}  // namespace odec::integrate
