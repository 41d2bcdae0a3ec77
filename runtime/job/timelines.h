// Forcing, doses and measured data, from the tables that users supply to the rows of abi::Timeline.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "odec/options.h"
#include "runtime/job/batch.h"

namespace odec {

struct Timeline {
  std::vector<double> rows;
  std::vector<std::int32_t> ranges{0, 0};  // one pair for all runs, or one for each
};

// What the tables of --input and --doses say about the batch, before there is a program. They make a batch of
// their own runs if nothing else does.
void survey_timelines(const Options& options, const abi::Manifest& model, InputFiles& files, Batch& batch);

// In the order of SolveArguments::timelines. Throws UserError with the file, the line and the cause.
std::vector<Timeline> make_timelines(const Options& options, const abi::Manifest& program, InputFiles& files,
                                     std::int64_t runs);

}  // namespace odec
