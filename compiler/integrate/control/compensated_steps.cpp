#include "compiler/integrate/control/compensated_steps.h"

#include "compiler/numerics/compensated_sum.h"

namespace odec::integrate {

// An implicit step's change has the rounding of its linear solves, which no sum can mend.
bool CompensatedSteps::serves(const KernelConfig& config) {
  const Family family = config.method.family;
  return config.has(Feature::compensated_sums) && config.real == Type::f64 && config.method.is_adaptive() &&
         (family == Family::explicit_rk || family == Family::taylor);
}

CompensatedSteps::CompensatedSteps(Run& run)
    : run_(run),
      is_on_(run.arguments[&SolveArguments::rtol] < abi::compensated_rtol),
      excess_(run.new_vector()) {}

StepRequest CompensatedSteps::with_exact_length(StepRequest request) const {
  request.interval = [this, interval = request.interval, is_fixed = request.is_fixed](Real wanted) {
    TimeStep step = interval(wanted);
    step.length = select(is_on_ && !is_fixed, step.elapsed - run_.clock.elapsed(), step.length);
    return step;
  };
  return request;
}

Vec CompensatedSteps::advance(const Trial& trial) const {
  const VecVar reached(trial.y);
  if_(is_on_, [&] {
    const Vec y = run_.y.get(), change = trial.change();
    each(run_.builder, y.size(), [&](Int i) {
      const auto [sum, excess] = add_compensated(y[i], change[i], excess_.elements()[i]);
      reached.elements().set(i, sum);
      excess_.elements().set(i, excess);
    });
  });
  return reached.get();
}

}  // namespace odec::integrate
