#include "compiler/integrate/control/wave_guard.h"

#include <algorithm>

#include "compiler/derive/waves.h"

namespace odec::integrate {
namespace {

// A method is still accurate for a wave that advances by this much in a step, whatever its estimate says.
constexpr double radians_per_order = 0.5, least_radians = 1.5, most_radians = 3;
// With room for a step that is lengthened to land on its limit.
constexpr double unresolved_growth = 1.4, most_unresolved_growth = 1.65;
// The advance of a wild step says little of how much too long it is.
constexpr double wave_safety = 0.8, most_wave_shrinkage = 0.125;

}  // namespace

WaveGuard::WaveGuard(Run& run, std::span<const Expr> formulas) : run_(run), earned_(run.number(0)) {
  // A series takes no samples.
  if (!run.config.method.is_adaptive() || run.config.method.family == Family::taylor) return;
  const auto [changes, length, values] = derive_phase_advances(run.problem, formulas);
  if (!values.empty())
    advances_.emplace(run.environment, values,
                      Formula::Signature{{run.problem.symbols(), changes, {length}}});
}

WaveGuard::Verdict WaveGuard::judge(const Trial& trial, const Vec& y, Real finest) {
  if (!advances_) return {boolean(run_.builder, true), [](Real wanted, Bool) { return wanted; }};
  const Method& method = run_.config.method;
  const double radians = std::clamp(radians_per_order * method.order, least_radians, most_radians) /
                         method.steps_per_runge_kutta_step();
  const Real length = trial.step.length;
  const Vec advances = (*advances_)(trial.step.end, {trial.y, y.map([&](Int i) { return trial.y[i] - y[i]; }),
                                                     Vec(run_.builder, y.type(), {length})});
  const Real largest = largest_of(advances.map([&](Int i) { return abs(advances[i]); }));
  const Real resolved = max(radians * length * estimate_reciprocal(largest), finest);
  return {length <= max(resolved, most_unresolved_growth * earned_),
          [=, this](Real wanted, Bool is_accepted) {
            // A step that was cut short says little about a longer one.
            earned_ = select(is_accepted, select(trial.step.is_pinned, max(length, earned_), length), 0);
            return min(wanted, max(max(wave_safety * resolved, most_wave_shrinkage * length),
                                   unresolved_growth * earned_));
          }};
}

}  // namespace odec::integrate
