#pragma once

#include "odec/options.h"
#include "runtime/abi/job_size.h"

namespace odec {

// Chooses the size of job that a solver's CPU code is compiled for. That changes no bit, so it may go by the
// time that earlier solves took: code for small jobs is compiled once they have taken about as long as that.
class JobSizer {
 public:
  abi::JobSize size_for(const Options& options, std::int64_t runs);
  // Whether code for one size is good enough for a job of another.
  bool serves(abi::JobSize compiled, abi::JobSize wanted) const;
  void note_solve(double milliseconds) { small_jobs_ms_ += milliseconds; }

 private:
  bool has_waited_long() const;

  double small_jobs_ms_ = 0;  // since the last batch
};

}  // namespace odec
