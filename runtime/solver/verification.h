// --verify: some runs are solved as the job asks, and again in f64 with a method of another family at a far
// tighter tolerance. The difference stands for the job's error. Two methods that share no formula seldom make
// the same mistake, whereas one method may repeat its own at any tolerance.
#pragma once

#include "runtime/solver/batch_solver.h"

namespace odec {

// Throws UserError for a job that cannot be verified.
Verification verify(const Options& options, const ProgramSource& source, BatchSolver& solver,
                    BatchSolver& reference_solver);

}  // namespace odec
