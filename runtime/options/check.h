#pragma once

#include "odec/options.h"

namespace odec {

// Indices of runs stay exact in a double, with bits to spare.
inline constexpr std::int64_t run_limit = std::int64_t{1} << 48;

inline constexpr std::int64_t default_max_steps = 10'000'000;

// A time that a program must have compiled in: an expression, or one that lasts until a steady state. It is
// empty for any other.
std::string expression_of(const std::optional<Time>& time);
// Nothing for those.
std::optional<double> constant(const std::optional<Time>& time);

inline bool logs_events(const Options& options) { return options.log_events || options.print == "events"; }

// The same runs and accuracy, with every run's outputs in memory and nothing else asked for.
Options keeping_all_in_memory(Options options);

// The tightest relative tolerance that is accepted: the spacing of the precision's numbers at 1.
constexpr double tightest_rtol_of(std::string_view precision) {
  return precision == "f32" ? 0x1p-23 : 0x1p-52;
}

// Throws UserError for a value out of range, or for options that contradict each other, whatever the model.
void check_options(const Options& options);

}  // namespace odec
