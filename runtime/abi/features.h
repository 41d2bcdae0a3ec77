#pragma once

#include <string_view>

namespace odec::abi {

// Below this tolerance, the steps of an explicit method are added up with compensation.
inline constexpr double compensated_rtol = 2e-13;

// Run-time options that cost time even when unused. A program has all of them unless `odec --without` names
// some, as `oderun` does for those that its job leaves alone.
enum class Feature {
  series,                // rows > 0
  continuous_summaries,  // sample_every == 0
  sampled_summaries,     // sample_every > 0
  state_atol,            // anything but one explicit atol for all states
  step_options,          // dt, dt_min, dt_max or fixed, for an adaptive method
  inputs,                // a table for the model's inputs
  event_log,             // the table of named events
  compensated_sums,      // rtol < compensated_rtol
  carry,                 // run inputs that are `left_alone`
};
inline constexpr std::string_view feature_names[] = {
    "series",     "continuous_summaries", "sampled_summaries",
    "state_atol", "step_options",         "inputs",
    "event_log",  "compensated_sums",     "carry"};

}  // namespace odec::abi
