// What --continue-from and --branch-from take over from an earlier result, beside its values. Each function
// throws UserError.
#pragma once

#include "runtime/job/batch.h"

namespace odec {

inline std::string_view continuation_flag(const Options& options) {
  return options.branch_from.empty() ? "continue-from" : "branch-from";
}

// The time at which all of its runs ended.
double common_end(const Result& result, std::string_view flag);

// Gives `ids` the earlier subjects if it has none, and otherwise checks that they are the same.
void take_over_ids(const Result& earlier, std::vector<std::string>& ids);

// The same where each earlier run goes on under all runs of the batch that has these ids.
void branch_ids(const Result& earlier, std::vector<std::string>& ids);

// The first values of the job's sensitivities. `is_left_alone` tells of a parameter or a state whether the
// job gives it no value of its own.
std::vector<Varied> carried_sensitivities(const InputFiles::Earlier& earlier, const Options& options,
                                          const SettableNames& names,
                                          const std::function<bool(const std::string&)>& is_left_alone);

}  // namespace odec
