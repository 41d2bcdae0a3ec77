#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// What the time switches amount to at a given time, without their modes.
struct TimeSwitchValues {
  std::vector<Expr> modes;
  Expr next_change;  // a later time, or infinity
};

// A time that is within rounding of a switch's instant is taken to be on it.
TimeSwitchValues solve_time_switches(const Problem& problem);

}  // namespace odec::derive
