// A backward program integrates in the time s = -t; see abi::Manifest::is_backward.
#pragma once

#include "runtime/job/job.h"

namespace odec {

// Whether the duration is negative. Nothing where that depends on the runs' parameters.
std::optional<bool> is_known_backward(const Options& options, const abi::Manifest& model);

// Throws UserError unless the times of --save-at go the program's way. That must be settled by now.
void check_order_of_saving(const Job& job);

// Turns the job's tables from functions of t into functions of s. Throws UserError for those that have no
// meaning backwards.
void reverse_time_tables(Job& job);

}  // namespace odec
