#include "runtime/job/work_estimate.h"

#include <algorithm>
#include <cmath>

#include "runtime/options/check.h"

namespace odec {
namespace {

// Most models are written in units in which something happens every unit of time or so. The guess errs on the
// long side, since a needless GPU or a needlessly short chunk costs only a moment. Its bounds are for models
// whose unit is far too long or short, as the second is for a circuit and for an orbit.
constexpr double steps_per_unit_of_time = 300, fewest_guessed_steps = 1e3, most_guessed_steps = 1e6;
// Where each run has its own.
constexpr double guessed_duration = 30;

}  // namespace

double estimated_operations(const Options& options, const abi::Manifest& model) {
  const double duration = std::abs((options.duration ? constant(options.duration) : model.default_duration)
                                       .value_or(guessed_duration)) +
                          std::abs(constant(options.warmup).value_or(0));
  const double steps =
      options.dt && (options.fixed || !model.adaptive)
          ? duration / *options.dt
          : std::max(std::clamp(steps_per_unit_of_time * duration, fewest_guessed_steps, most_guessed_steps),
                     duration / options.dt_max.value_or(INFINITY));
  return std::max(steps, 1.0) * static_cast<double>(model.step_cost);
}

}  // namespace odec
