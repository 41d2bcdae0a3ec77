#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"

namespace odec::integrate {

// A GPU thread has a run to itself. A team would have to gather every operand of a sparse solve from shared
// memory, and would be no faster.
kernel::Layout implicit_gpu_layout(const Method& method, const derive::Problem& problem);

}  // namespace odec::integrate
