#include "compiler/integrate/events/step_cutter.h"

namespace odec::integrate {
namespace {

// A crossing within this share of a step has made next to no progress.
constexpr double early_crossing = 1.0 / 64;
// A step that crosses before this share has been mostly wasted, and the next must not be longer.
constexpr double wasteful_crossing = 0.5;
// Of a step that crossed early, and of the time to a crossing that the next step is to end just past.
constexpr double shrinkage_if_early = 0.25, just_past = 1.25;
// Fixed steps stop ending at switches after this many early crossings in a row that assign nothing, which
// lets them slide along a switch.
constexpr int most_idle_crossings = 4;

}  // namespace

Real samples_until(const Clock& clock, const TimeStep& step, Bool may_end_at_jump) {
  return select(may_end_at_jump, step.end - clock.rounding_at(step.end),
                clock.first_time_after(step.elapsed));
}

StepCutter::StepCutter(Run& run, Discontinuities& discontinuities, StepControl& control)
    : run_(run), discontinuities_(discontinuities), control_(control), idle_crossings_(run.integer(0)) {}

StepCutter::Outcome StepCutter::cut(const Trial& trial, const VecVar& y, TimeStep& taken) {
  const DenseOutput dense = trial.interpolant();
  const RootFinder::Crossing crossing = discontinuities_.switches().first_crossing(dense);
  // Where the stages went on with another formula, they may have seen nothing of the part before the
  // crossing. Unless that is most of the step, the step ends where it began, and the next goes just past the
  // crossing. A Taylor series has no stages.
  const Real before_crossing = crossing.theta * dense.length;
  const Bool is_void = boolean(run_.builder, run_.problem.has_unheld_switches &&
                                                 run_.config.method.family != Family::taylor) &&
                       !control_.is_fixed() && crossing.is_found && crossing.theta < wasteful_crossing &&
                       before_crossing > run_.to_working(run_.clock.finest_step()) &&
                       !control_.is_shortest(dense.length);
  const Real theta = select(is_void, 0, crossing.theta);
  const Bool may_cut = boolean(run_.builder, run_.problem.noises.empty()) &&
                       !(control_.is_fixed() && idle_crossings_ >= most_idle_crossings);
  const Bool cuts = crossing.is_found && may_cut;
  const Bool is_early = crossing.theta < early_crossing;
  idle_crossings_ = select(cuts && is_early, idle_crossings_ + 1, 0);
  Var<Real> theta_end(run_.number(1)), end(taken.end), elapsed(taken.elapsed);
  if_(cuts, [&] {
    y.set(trial.value_at ? trial.value_at(theta) : dense.at(theta));
    theta_end = theta;
    discontinuities_.arrive(dense, theta);
    end = min(dense.time_at(theta), taken.end);
    elapsed = min(run_.clock.elapsed() + to_f64(dense.length * theta), taken.elapsed);
    // Just after a switch, a long step's interpolant can miss a small rebound or a fast transient, and so
    // cross where the solution does not. Early crossings bring the step down to their own scale.
    const Bool can_shrink = is_early && dense.length > run_.to_working(run_.clock.finest_step());
    if_(crossing.theta < wasteful_crossing,
        [&] { control_.cap(select(can_shrink, shrinkage_if_early * dense.length, dense.length)); });
    if_(is_void, [&] { control_.cap(just_past * before_crossing); });
  });
  // A switch that reads the time must be given the very time at which it was seen to have changed.
  const Bool needs_time =
      boolean(run_.builder, discontinuities_.switches().reads_time()) || control_.is_fixed();
  taken.is_pinned = select(cuts, needs_time, taken.is_pinned);
  taken.end = end;
  taken.elapsed = elapsed;
  return {{dense, theta_end, end, samples_until(run_.clock, taken, cuts || taken.is_pinned)},
          crossing.is_found};
}

}  // namespace odec::integrate
