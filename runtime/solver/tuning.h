// Races ways to solve a job, at the accuracy that its own options give.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "odec/solver.h"

namespace odec {

using TuningLog = std::function<void(std::string_view line)>;

struct TuningProblem {
  std::int64_t runs = 0;  // of the whole batch
  bool is_on_gpu = false;
  std::int64_t width = 0;  // about how many runs keep the device busy
  bool can_compile = false;
  bool is_adaptive = false;
  // Solves at most so many evenly spaced runs.
  std::function<Result(const Options&, std::int64_t most_runs)> solve;
};

// Returns the settings that won; none if the options cannot be bettered. `report` may be empty.
TunedSettings race(Options options, const TuningProblem& problem, const TuningLog& report);

// As they would be typed in a shell.
std::string as_flags(const TunedSettings& settings);

}  // namespace odec
