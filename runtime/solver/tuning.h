// Races ways to solve a job, at the accuracy that its own options give.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "odec/result.h"

namespace odec {

using Report = std::function<void(std::string_view line)>;

struct Course {
  std::int64_t runs = 0;  // of the whole batch
  bool is_on_gpu = false;
  std::int64_t width = 0;  // about how many runs keep the device busy
  bool can_compile = false;
  bool is_adaptive = false;
  // Solves at most so many evenly spaced runs.
  std::function<Result(const Options&, std::int64_t most_runs)> solve;
};

// Returns the flags that won; none if the options cannot be bettered. `report` may be empty.
std::string race(Options options, const Course& course, const Report& report);

}  // namespace odec
