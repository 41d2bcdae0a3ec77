#pragma once

#include <string>

#include "runtime/abi/manifest.h"

namespace odec {

// A C++ header that names the program's parameters, states and outputs, over the runtime library.
std::string host_stub(const abi::Manifest& manifest);

}  // namespace odec
