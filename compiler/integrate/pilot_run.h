// A crude solve at compile time, with the model's default values, from which the cost model predicts how many
// steps a method would take. It only guides the choice of a method: each run is still checked for stiffness.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::integrate {

struct PilotRun {
  // For each of its steps: the length times the fastest rate of decay. The steps are as long as accuracy
  // allows.
  std::vector<double> reaches;
  double covered = 0;  // the share of the duration, up to where its budget ended or it failed
  bool moved = false;  // some variable changed by much of its size
  // The fastest rate of decay after the last step, times the duration, and times
  // the time in which the solution then changes by its own size.
  double decays_in_duration = 0;
  double decays_in_time_scale = 0;
  // Of factoring an implicit step's matrix and of one solve. There are none if the matrix is too large to
  // plan.
  std::optional<double> lu_operations;
  double solve_operations = 0;
};

// For a model that is too large even for a few steps, it has only the mean rate of decay at the start.
PilotRun make_pilot_run(const derive::Problem& problem, double duration);

}  // namespace odec::integrate
