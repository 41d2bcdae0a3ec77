// Fully implicit Runge-Kutta methods. In the eigenbasis of the tableau, Newton's system for all stages falls
// apart into one real and several complex systems of the model's own size (Hairer and Wanner, IV.8).
#include <deque>

#include "compiler/integrate/steppers/implicit_system.h"
#include "compiler/integrate/steppers/simplified_newton.h"

namespace odec::integrate {
namespace {

class Collocation final : public Stepper {
 public:
  explicit Collocation(const StepperContext& context)
      : run_(context.run),
        method_(run_.config.method),
        tolerance_(context.tolerance),
        real_stages_(method_.real_eigenvalue != 0 ? 1 : 0),
        system_(context, std::ssize(method_.c) + 2) {}

  Vec restart(Real t, const Vec& y) override { return system_.f(t, y); }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    std::vector<VecVar> increments;
    increments.reserve(method_.c.size());
    for (size_t i = 0; i < method_.c.size(); ++i) increments.emplace_back(run_.zeros());

    const auto result = [&] { return trial_of(step, y, values_of(increments)); };
    const auto solve = [&] {
      const Vec newest = increments.back().get();
      const ImplicitSystem::Linearisation linear =
          system_.linearise(t, y.map([&](Int i) { return y[i] + newest[i]; }));
      const std::deque<Lu> factors = factor(linear.jacobian, step, request.is_fixed);
      Bool is_solved = iterate_newton(run_, tolerance_, y, increments, [&](const std::vector<Vec>& z) {
        return correction(factors, step, y, z);
      });
      for (const Lu& lu : factors) is_solved = is_solved && (lu.has_good_pivots() || request.is_fixed);
      Trial trial = result();
      trial.is_solved = is_solved;
      estimate_error(trial, factors.front(), y, linear.f, values_of(increments));
      return trial;
    };
    return solve_step(run_, request.is_fixed, solve, result);
  }

 private:
  Trial trial_of(const TimeStep& step, const Vec& y, const std::vector<Vec>& z) const {
    const Real one = run_.number(1);
    return {.step = step, .y = combine(&y, one, method_.advance, z), .interpolant = [=, this] {
              return weighted_dense_output(step, y, one, method_.dense.weights, z);
            }};
  }

  std::deque<Lu> factor(const Vec& jacobian, const TimeStep& step, Bool perturbs_pivots) const {
    const Real per_step = reciprocal(step.length);
    std::deque<Lu> factors;
    if (real_stages_ > 0)
      factors.push_back(system_.factor(jacobian, method_.real_eigenvalue * per_step, {}, perturbs_pivots));
    for (const Weights& pair : method_.complex_eigenvalues)
      factors.push_back(system_.factor(jacobian, pair[0] * per_step, pair[1] * per_step, perturbs_pivots));
    return factors;
  }

  std::vector<Vec> transformed(const Matrix& matrix, const std::vector<Vec>& stages) const {
    std::vector<Vec> result;
    for (const Weights& row : matrix) result.push_back(combine(nullptr, run_.number(1), row, stages));
    return result;
  }

  std::vector<Vec> correction(const std::deque<Lu>& factors, const TimeStep& step, const Vec& y,
                              const std::vector<Vec>& z) const {
    std::vector<Vec> slopes;
    slopes.reserve(z.size());
    for (size_t i = 0; i < z.size(); ++i)
      slopes.push_back(system_.f(step.at(method_.c[i]), y.map([&](Int j) { return y[j] + z[i][j]; })));
    const std::vector<Vec> f = transformed(method_.inverse_transform, slopes),
                           w = transformed(method_.inverse_transform, z);
    const auto residual = [&](size_t row, size_t first, const Weights& eigenvalues) {
      return system_.add_mass_times(f[row], -reciprocal(step.length), eigenvalues,
                                    std::span(w).subspan(first));
    };

    std::vector<Vec> changes;
    if (real_stages_ > 0) changes.push_back(factors.front().solve(residual(0, 0, {method_.real_eigenvalue})));
    for (size_t pair = 0; pair < method_.complex_eigenvalues.size(); ++pair) {
      const double alpha = method_.complex_eigenvalues[pair][0], beta = method_.complex_eigenvalues[pair][1];
      const size_t row = changes.size();
      const auto [re, im] = factors[real_stages_ + pair].solve(residual(row, row, {alpha, -beta}),
                                                               residual(row + 1, row, {beta, alpha}));
      changes.insert(changes.end(), {re, im});
    }
    return transformed(method_.transform, changes);
  }

  // Hairer's estimate. For a very stiff variable it tends to that variable's distance from its slow solution,
  // which no shorter step reduces, so a failed estimate is formed again from a start that is moved by it.
  void estimate_error(Trial& trial, const Lu& lu, const Vec& y, const Vec& f,
                      const std::vector<Vec>& z) const {
    const auto solve = [&](const Vec& side) {
      return real_stages_ > 0 ? lu.solve(side) : lu.solve(side, run_.zeros()).first;
    };
    const auto from_slope = [&](const Vec& slope) {
      return solve(system_.add_mass_times(slope, reciprocal(trial.step.length), method_.error, z));
    };
    const Vec first = from_slope(f);
    const VecVar error(first);
    if_(mean_square(first, tolerance_.weights(y, trial.y)) > 1, [&] {
      error.set(from_slope(system_.f(trial.step.start, y.map([&](Int i) { return y[i] + first[i]; }))));
    });
    trial.error = error.get();
    system_.measure_error(trial, y, solve);
  }

  Run& run_;
  const Method& method_;
  const Tolerance& tolerance_;
  size_t real_stages_;
  ImplicitSystem system_;
};

}  // namespace

std::unique_ptr<Stepper> make_collocation(const StepperContext& context) {
  return std::make_unique<Collocation>(context);
}

}  // namespace odec::integrate
