#pragma once

#include <functional>

#include "odec/options.h"

namespace odec {

enum ExitStatus { all_finished = 0, other_error = 1, wrong_input = 2, some_failed = 3 };

// The whole command. `adjust` sees the options before they are used.
ExitStatus run_oderun(int argc, char** argv, const std::function<void(Options&)>& adjust = {});

}  // namespace odec
