#pragma once

#include <vector>

#include "runtime/job/batch.h"
#include "runtime/program/program.h"

namespace odec {

// The numbers of the GPUs that a job is to use; none for the CPU. Throws UserError.
std::vector<int> choose_gpus(const Options& options, const Batch& batch, const ProgramSource& source);

}  // namespace odec
