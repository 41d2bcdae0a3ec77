#pragma once

#include "odec/options.h"
#include "runtime/abi/manifest.h"

namespace odec {

// The arithmetic operations of one run, before any has been solved. With fixed steps it is good to a small
// factor, and otherwise a guess. It may choose what is faster, and nothing else.
double estimated_operations(const Options& options, const abi::Manifest& model);

}  // namespace odec
