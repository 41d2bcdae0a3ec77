#pragma once

#include <functional>

#include "odec/options.h"

namespace odec {

// The whole command, which returns its exit status. `adjust` sees the options before they are used.
int run_oderun(int argc, char** argv, const std::function<void(Options&)>& adjust = {});

}  // namespace odec
