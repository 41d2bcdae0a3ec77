// The kernels of runtime/abi/kernel.h.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/options.h"

namespace odec::integrate {

kernel::Kernel record_solve_kernel(const derive::Problem& problem, const Options& options);
kernel::Kernel record_schedule_kernel(const derive::Problem& problem, const Options& options);

}  // namespace odec::integrate
