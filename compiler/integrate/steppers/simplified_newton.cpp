#include "compiler/integrate/steppers/simplified_newton.h"

#include <cmath>

namespace odec::integrate {
namespace {

// The share of the step's tolerance that the iteration may leave, as in RADAU5.
constexpr double allowed = 0.03;
// At a slower rate of convergence, or after more iterations, a shorter step is cheaper.
constexpr double slowest_rate = 0.7;
constexpr int most_iterations = 10;
// A variable that leaves 0 changes by all of itself, and may do so only in a later iteration. So at first a
// correction may even grow.
constexpr int lenient_iterations = 3;
constexpr double most_early_growth = 2;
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
  const Real negligible = max(0.1 * allowed, 4 * epsilon(y.type()) * estimate_reciprocal(tolerance.rtol()));
  Var<Real> previous(real(builder, y.type(), INFINITY));
  Var<Int> iterations(int32(builder, 0));
  Var<Bool> has_converged(boolean(builder, false)), goes_on(boolean(builder, true));

  while_(
      builder, [&] { return goes_on.get(); },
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
        const Real size = sqrt(squares * (1.0 / values.size())), rate = size * estimate_reciprocal(previous);
        const Bool is_starting = iterations < lenient_iterations && rate < most_early_growth;
        if_(is_starting || rate < 1, [&] {
          for (size_t stage = 0; stage < values.size(); ++stage) increments[stage].set(values[stage]);
        });
        has_converged =
            size <= negligible || (iterations >= first_trusted && rate * size <= allowed * (1 - rate));
        iterations = iterations + 1;
        goes_on = !has_converged && iterations < most_iterations && (is_starting || rate < slowest_rate);
        previous = size;
      });
  return has_converged;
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
