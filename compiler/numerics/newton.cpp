#include "compiler/numerics/newton.h"

namespace odec::numerics {
namespace {

// From far above its root, exp(y) loses one unit of y in each iteration.
constexpr int most_iterations = 200;
constexpr int most_perturbations = 4;
constexpr double least_damping = 1e-9;
// A root at 0 has no relative accuracy, and is met only to within the rounding of the other elements. That
// counts once quadratic convergence has had this many iterations to do better.
constexpr int iterations_before_rounding_counts = 20;

// By 10 to 17%, and differently for neighbours: off a point such as z = 0 in z^3 or log(z), or a = b in
// 1/(a - b).
void perturb_guesses(const VecVar& y, size_t first_guess) {
  const Vec old = y.get();
  y.set(old.map([&](Int i) {
    const Real share = fma(to_real(old.type(), (i * 5) & 7), 0.01, 0.1);
    return select(i < first_guess, old[i], fma(share, select(old[i] == 0, 1, old[i]), old[i]));
  }));
}

// Halves the damping until the move passes no pole, or is lost in the rounding of where it starts.
void stop_short_of_poles(const NonlinearSystem& system, const Vec& from,
                         const std::function<Vec(Real)>& moved, Var<Real>& damping) {
  while_(
      from.builder(),
      [&] {
        const Vec to = moved(damping);
        return system.may_pass_pole(from, to) && !all_of(to, [&](Int i) { return to[i] == from[i]; });
      },
      [&] { damping = 0.5 * damping; });
}

Bool iterate(const VecVar& y, const NonlinearSystem& system, Bool respects_poles) {
  Builder& builder = y.elements().builder();
  const Type type = y.elements().type();
  Var<Int> left(int32(builder, most_iterations));
  Var<Bool> has_converged(boolean(builder, false));
  while_(
      builder, [&] { return !has_converged && left > 0; },
      [&] {
        const Vec from = y.get();
        const NewtonCorrection correction = system.linearise(from);
        const Vec step = correction(from);
        const auto moved = [&](Real share) {
          return from.map([&](Int i) { return fma(share, step[i], from[i]); });
        };
        const Vec weights = system.weights(from, moved(real(builder, type, 1)));
        const Real size = mean_square(step, weights);
        const Bool is_negligible = size <= system.negligible;
        has_converged =
            is_negligible || (largest_magnitude(step) <= 4 * epsilon(type) * largest_magnitude(from) &&
                              left < most_iterations - iterations_before_rounding_counts);

        // The plain norm counts too: by the weights, an element that leaves 0 looks like no progress.
        const auto is_worse = [&](const Vec& next) {
          return !(mean_square(next, weights) < size ||
                   (is_finite(next) && largest_magnitude(next) < largest_magnitude(step)));
        };
        const Bool is_defined = is_finite(step);
        Var<Real> damping(real(builder, type, 1));
        if_(respects_poles && is_defined && !is_negligible,
            [&] { stop_short_of_poles(system, from, moved, damping); });
        while_(
            builder,
            [&] { return !has_converged && damping > least_damping && is_worse(correction(moved(damping))); },
            [&] { damping = 0.5 * damping; });
        if_(is_defined && !is_negligible, [&] { y.set(moved(damping)); });
        if_(!is_defined, [&] { perturb_guesses(y, system.first_guess); });
        left = left - select(is_defined, int32(builder, 1), most_iterations / most_perturbations);
      });
  return has_converged && is_finite(y.get());
}

}  // namespace

Bool solve_newton(const VecVar& y, const NonlinearSystem& system) {
  Builder& builder = y.elements().builder();
  if (!system.may_pass_pole) return iterate(y, system, boolean(builder, false));
  const VecVar guess(y.get());
  Var<Bool> is_solved(boolean(builder, false));
  for_(builder, 2, [&](Int attempt) {
    if_(!is_solved, [&] {
      y.set(guess.get());
      is_solved = iterate(y, system, attempt == 0);
    });
  });
  return is_solved;
}

}  // namespace odec::numerics
