#include "runtime/solver/job_sizer.h"

#include "runtime/platform/host.h"

namespace odec {
namespace {

using abi::JobSize;

// A vector of runs takes about as long as this many, one after the other.
constexpr std::int64_t few_runs = 2;
constexpr double typical_compile_ms = 300;

}  // namespace

bool JobSizer::has_waited_long() const { return small_jobs_ms_ > typical_compile_ms; }

JobSize JobSizer::size_for(const Options& options, std::int64_t runs) {
  // A job in a folder may be resumed with other threads, and must then find the same code.
  const std::int64_t threads = options.output.empty() ? options.threads.value_or(available_threads()) : 1;
  if (runs > few_runs * threads) {
    small_jobs_ms_ = 0;
    return JobSize::batch;
  }
  if (has_waited_long()) return JobSize::few;
  // With `vary`, the program is meant for later jobs, which should not have to compile.
  if (!options.vary.empty()) return JobSize::batch;
  return runs > few_runs || options.repeat > 1 ? JobSize::few : JobSize::single;
}

bool JobSizer::serves(JobSize compiled, JobSize wanted) const {
  return has_waited_long() ? compiled == wanted : compiled >= wanted;
}

}  // namespace odec
