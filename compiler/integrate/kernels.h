// The kernels of runtime/abi/kernel.h.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"

namespace odec::integrate {

// Whether a GPU does better with a warp on each run than with a thread.
bool suits_teams(const derive::Problem& problem, const Method& method);

kernel::Kernel record_solve_kernel(const derive::Problem& problem, const KernelConfig& config);
kernel::Kernel record_schedule_kernel(const derive::Problem& problem, const KernelConfig& config);

}  // namespace odec::integrate
