// How a job's tables of inputs, doses and observations fit its times and its results.
#pragma once

#include "runtime/job/job.h"

namespace odec {

// Whether the job keeps the saved values at its observations.
bool wants_predictions(const Options& options, const Batch& batch);

// Fills `job.time_tables` and `job.data`, for the whole batch. Throws UserError.
void load_time_tables(Job& job, InputFiles& files);

// Follows `resolve`. Rows outside the recording are named in `job.data.warnings`, or in a UserError where
// nothing says that the user means to leave them out.
void check_coverage(Job& job);

}  // namespace odec
