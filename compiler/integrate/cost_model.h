// What methods cost on a problem, from counted operations.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"

namespace odec::integrate {

// Roughly the arithmetic operations in one step.
double step_cost(const Method& method, const derive::Problem& problem);

// Whether a step is mostly one chain of dependent operations, which leaves a processor's units idle.
bool is_latency_bound(const Method& method, const derive::Problem& problem);

enum class Processor { cpu, gpu };
kernel::Layout choose_layout(const Method& method, const derive::Problem& problem, Processor processor);

// The explicit method that is expected to reach this tolerance soonest.
Method cheapest_explicit_method(const derive::Problem& problem, kernel::Type real, double rtol);
Method cheapest_taylor_method(const derive::Problem& problem, kernel::Type real, double rtol);

}  // namespace odec::integrate
