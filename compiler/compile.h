// The compiler as a library: a model file in, a program folder out.
#pragma once

#include "compiler/options.h"
#include "compiler/program_folder.h"
#include "compiler/stopwatch.h"

namespace odec {

struct Compiled {
  ProgramFiles files;
  std::string dump;  // in their place, where the options ask for it
};

// Throws UserError for a wrong model or option.
Compiled compile(const CompileOptions& options, Stopwatch& stopwatch);

}  // namespace odec
