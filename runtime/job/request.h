#pragma once

#include "runtime/job/batch.h"
#include "runtime/program/program.h"

namespace odec {

// What the options and the batch need of a program for this target. Throws UserError.
ProgramRequest make_request(const Options& options, const Batch& batch, const SettableNames& names,
                            CodeTarget target);

}  // namespace odec
