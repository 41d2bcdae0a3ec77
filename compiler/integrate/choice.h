// What `--method auto` stands for. The choice rests on a pilot run and on counted operations, never on a
// timing or on the batch, so the same command gives the same bits.
#pragma once

#include "compiler/derive/problem.h"
#include "compiler/integrate/kernel_config.h"
#include "runtime/abi/job_size.h"

namespace odec::integrate {

// What the compiler is told of the run-time settings. They only guide it: any values will work.
struct Expectations {
  double rtol = 1e-6;
  std::optional<double> duration;
  bool may_use_gpu = true;
  abi::JobSize job_size = abi::JobSize::batch;
  bool is_never_solved = false;  // so any method will do
};

struct Choice {
  Method method;
  std::optional<Method> fallback;  // for the runs that turn out stiff
  // As far as a pilot run tells.
  std::optional<double> steps;
  double lu_operations = 0;  // in each
};

// `name` is a method's or "auto". Throws UserError if that method cannot solve the problem.
Choice choose_method(std::string_view name, const derive::Problem& problem, kernel::Type real,
                     const Expectations& expectations);

// See KernelConfig. It goes by numbers alone: new symbols would change how later formulas round, which must
// not depend on the size of the job.
bool is_brief(const Choice& choice, double step_cost, size_t variables);

// Whether a CPU thread should solve one run at a time, with its vectors across the variables.
bool takes_one_lane(const Method& method, const derive::Problem& problem, const Expectations& expectations);

}  // namespace odec::integrate
