#include "compiler/integrate/steppers/simplified_newton.h"

#include "compiler/integrate/steppers/newton_monitor.h"

namespace odec::integrate {
namespace {

// The share of the step's tolerance that the iteration may leave, as in RADAU5.
constexpr double allowed = 0.03;
constexpr NewtonMonitor::Limits stage_limits{
    .most_iterations = 10, .lenient_iterations = 3, .slowest_rate = 0.7};
// Of a fixed step, which cannot be shortened.
constexpr int most_linearisations = 100;

}  // namespace

Bool iterate_newton(const Run& run, const Tolerance& tolerance, const Vec& y,
                    std::span<const VecVar> increments,
                    const std::function<std::vector<Vec>(const std::vector<Vec>&)>& correction) {
  // The first correction is mostly the states' own change, so the first rate says little about an unknown.
  // What is left of a constraint's residual spoils the next step's interpolant, however short that step is.
  const int first_trusted = run.problem.has_constraints() ? 2 : 1;
  Builder& builder = y.builder();
  NewtonMonitor monitor(stage_limits, tolerance);

  while_(
      builder, [&] { return monitor.goes_on(); },
      [&] {
        std::vector<Vec> values = values_of(increments);
        const std::vector<Vec> changes = correction(values);
        Real squares = real(builder, y.type(), 0);
        for (size_t stage = 0; stage < values.size(); ++stage) {
          values[stage] = y.map([&](Int i) { return values[stage][i] + changes[stage][i]; });
          squares = squares +
                    mean_square(changes[stage],
                                tolerance.weights(y, y.map([&](Int i) { return y[i] + values[stage][i]; })));
        }
        const Real size = sqrt(squares * (1.0 / values.size())), rate = monitor.rate_of(size);
        if_(monitor.tolerates(rate) || rate < 1, [&] {
          for (size_t stage = 0; stage < values.size(); ++stage) increments[stage].set(values[stage]);
        });
        monitor.note(size, size <= 0.1 * allowed ||
                               (monitor.iterations() >= first_trusted &&
                                NewtonMonitor::leaves_at_most(real_like(size, allowed), size, rate)));
      });
  return monitor.has_converged();
}

Trial solve_step(const Run& run, Bool is_fixed, const std::function<Trial()>& solve,
                 const std::function<Trial()>& result) {
  if (is_fixed.constant() == 0) return solve();
  const VecVar error = run.new_vector();
  Var<Real> error_size(run.number(0));
  Var<Bool> is_solved(boolean(run.builder, false));
  Var<Int> left(select(is_fixed, run.integer(most_linearisations), 1));
  while_(
      run.builder, [&] { return !is_solved && left > 0; },
      [&] {
        const Trial solved = solve();
        is_solved = *solved.is_solved;
        left = left - 1;
        if (!run.config.method.is_adaptive()) return;
        error.set(solved.error);
        error_size = solved.error_size;
      });
  Trial trial = result();
  trial.error = error.get();
  trial.error_size = error_size;
  trial.is_solved = is_solved;
  return trial;
}

}  // namespace odec::integrate
