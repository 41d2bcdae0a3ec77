// The kernels of runtime/abi/kernel.h.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"

namespace odec::integrate {

kernel::Kernel record_solve_kernel(const derive::Problem& problem, const KernelConfig& config);
kernel::Kernel record_schedule_kernel(const derive::Problem& problem, const KernelConfig& config);

}  // namespace odec::integrate
