#pragma once

#include "runtime/job/input_files.h"
#include "runtime/job/names.h"
#include "runtime/program/program.h"

namespace odec {

// Has the source describe and compile the model as this job needs it: with the constants that it sets, and
// with single elements of the large matrices that it does not just replace whole. A job that goes on from an
// earlier result takes that one's over. `names` follow the description.
void choose_variant(ProgramSource& source, SettableNames& names, const Options& options, InputFiles& files);

}  // namespace odec
