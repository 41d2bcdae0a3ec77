#include "compiler/integrate/control/singular_start.h"

#include <cmath>

#include "compiler/symbolic/arrays.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/singular_points.h"

namespace odec::integrate {
namespace {

// The moments that are tried, as shares of the run's length. Nothing observes the moment, so even the longest
// is below rounding.
constexpr double longest_moment = 0x1p-60, shrinkage = 0x1p-8;
// Of the tolerance. For t^(b - 1), what is skipped is 1/b times the estimate.
constexpr double allowed_error = 1e-3;
// Away from t = 0 the moments end at the rounding of time, where a variable that starts at 0 has no tolerance
// to speak of. The last moment then serves if the error falls at least as its square root, and so is about
// 1e-7.
constexpr double least_gain = 0.07;

double briefest_moment(Type type) { return type == Type::f32 ? 1e-33 : 1e-280; }

}  // namespace

SingularStart::SingularStart(Run& run, const RightHandSide& rhs, const Tolerance& tolerance)
    : run_(run), tolerance_(tolerance) {
  const derive::Problem& problem = run.problem;
  if (!run.config.method.is_adaptive() || problem.has_constraints()) return;
  symbolic::Facts facts(problem.moving_symbols());
  ExprSet arguments;
  for (const auto& [node, kind, argument, applies] :
       find_singular_points(problem.equations(), problem.moving_symbols()))
    if (kind != symbolic::Singularity::root && !(facts.range(argument).low > 0))
      arguments.insert(apply(Op::blend, applies, argument, problem.graph->constant(1)));
  if (arguments.empty()) return;
  const Formula::Signature signature{.arguments = {problem.symbols()}, .is_rare = true};
  arguments_.emplace(run.environment, spread_arrays(arguments.values()), signature);
  rates_.emplace(rhs.followed_by({}, signature));
}

// The variables whose rates are finite move on at those rates. The first round, with a moment of 0, finds
// them.
void SingularStart::step_off() const {
  if (!rates_) return;
  const Vec y = run_.y.get(), weights = tolerance_.weights(y, y);
  const Real t = run_.t(), span = run_.clock.elapsed_at_end() - run_.clock.elapsed();
  const Real briefest = max(run_.clock.rounding_at(t), briefest_moment(y.type()));
  const VecVar drift(run_.zeros());
  const auto moved_for = [&](Real time) {
    const Vec slope = drift.get();
    return y.map([&](Int i) { return fma(run_.to_working(time), slope[i], y[i]); });
  };

  Var<Real> moment(run_.time(0)), previous_error(run_.number(0));
  const Vec arguments = (*arguments_)(t, y);
  Var<Bool> goes_on(span > 0 && !all_of(arguments, [&](Int i) { return arguments[i] != 0; })),
      is_found(boolean(run_.builder, false));
  while_(
      run_.builder, [&] { return goes_on.get(); },
      [&] {
        const Real tried = moment;
        const Vec rates = (*rates_)(t + tried, moved_for(tried));
        if_(
            tried == 0,
            [&] {
              drift.set(rates.map([&](Int i) { return select(is_finite(rates[i]), rates[i], 0); }));
              moment = max(longest_moment * span, briefest * (1 / shrinkage));
            },
            [&] {
              const Vec slope = drift.get();
              const Real error =
                  run_.to_working(tried) *
                  largest_magnitude(y.map([&](Int i) { return (rates[i] - slope[i]) * weights[i]; }));
              const Bool is_last = tried <= briefest;
              is_found = is_finite(rates) &&
                         (error <= allowed_error || (is_last && error <= least_gain * previous_error));
              previous_error = error;
              goes_on = !is_found && !is_last;
              moment = select(goes_on, max(shrinkage * tried, briefest), tried);
            });
      });
  if_(is_found, [&] {
    run_.y.set(moved_for(moment));
    run_.clock.set_elapsed(run_.clock.elapsed() + moment);
  });
}

}  // namespace odec::integrate
