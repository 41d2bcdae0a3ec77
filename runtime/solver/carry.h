#pragma once

#include "runtime/execution/execution.h"

namespace odec {

// The initial values of a job with --carry, for Job::carried. It solves the chains link by link, all side by
// side and for their final states alone. The job itself then has independent runs like any other, and so
// works with chunks, reductions and checkpoints. `job` is not yet resolved.
std::shared_ptr<std::vector<double>> solve_chains(Job job, DeviceContexts contexts, Timing& timing);

}  // namespace odec
