#include "compiler/integrate/control/fixed_step_loop.h"

namespace odec::integrate {

FixedStepLoop::FixedStepLoop(Run& run, Stepper& stepper, StepControl& control)
    : run_(run), stepper_(stepper), control_(control), is_allowed_(boolean(run.builder, true)) {}

Vec FixedStepLoop::after_steps(Int count, Int steps) const {
  const Real h = run_.to_working(run_.arguments[&SolveArguments::dt]);
  const Int first = control_.grid_steps();
  const VecVar y(run_.y.get());
  Var<Int> step(first);
  while_(
      run_.builder, [&] { return step < first + count; },
      [&] {
        const TimeStep interval{control_.grid_time(step), control_.grid_time(step + 1), h};
        const Trial trial = stepper_.attempt(
            interval.start, y.get(),
            {h, [&](Real) { return interval; }, control_.is_fixed(), steps + (step - first)});
        trial.commit();
        y.set(trial.y);
        step = step + 1;
      });
  return y.get();
}

void FixedStepLoop::advance(Real time, Var<Int>& steps, Var<Int>& attempts) {
  // The margin leaves a step that ends right on that time to the careful loop.
  constexpr double margin = 0.01;
  const Real room = (time - run_.t()) / run_.arguments[&SolveArguments::dt] - margin;
  const Int free_steps = to_int(Type::i32, max(min(room, most_steps), 0));
  const Int count = min(free_steps, run_.count(&SolveArguments::max_steps) - attempts - 1);
  const Int first = control_.grid_steps();
  const Bool is_on_grid = abs(run_.t() - control_.grid_time(first)) <= run_.clock.rounding_at(run_.t());
  if_(is_allowed_ && count > 0 && is_on_grid, [&] {
    const Vec y = after_steps(count, steps);
    is_allowed_ = is_finite(y);
    if_(
        is_allowed_,
        [&] {
          run_.y.set(y);
          run_.clock.reset(control_.grid_time(first + count));
          control_.skip_grid_steps(count);
          steps = steps + count;
          attempts = attempts + count;
        },
        [&] { stepper_.restart(run_.t(), run_.y.get()); });
  });
}

}  // namespace odec::integrate
