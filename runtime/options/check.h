#pragma once

#include "odec/options.h"

namespace odec {

// Indices of runs stay exact in a double, with bits to spare.
inline constexpr std::int64_t run_limit = std::int64_t{1} << 48;

// Nothing for an expression of parameters.
inline std::optional<double> constant(const std::optional<Time>& time) {
  return time && std::holds_alternative<double>(*time) ? std::optional(std::get<double>(*time))
                                                       : std::nullopt;
}

inline bool logs_events(const Options& options) { return options.log_events || options.print == "events"; }

// Throws UserError for a value out of range, or for options that contradict each other, whatever the model.
void check_options(const Options& options);

}  // namespace odec
