#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"

namespace odec::integrate {

// The solve kernel of a problem with an adjoint.
kernel::Kernel record_reverse_kernel(const derive::Problem& problem, const KernelConfig& config);

}  // namespace odec::integrate
