// Fully implicit Runge-Kutta methods, such as Radau IIA and Gauss. The stages' increments solve
//   M·zᵢ = h·Σ aᵢⱼ·f(t + cⱼh, y + zⱼ).
// In the eigenbasis of A⁻¹, Newton's system for all of them falls apart into one system λ·M/h − J of the
// model's own size for each real eigenvalue λ and each complex pair (Hairer and Wanner, IV.8).
#include "compiler/integrate/steppers/implicit_error.h"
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
        rhs_(context.rhs),
        error_(context) {}

  Vec restart(Real t, const Vec& y) override { return rhs_(t, y); }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    std::vector<VecVar> increments;
    increments.reserve(method_.c.size());
    for (size_t i = 0; i < method_.c.size(); ++i) increments.emplace_back(run_.zeros());

    const auto result = [&] { return trial_of(step, y, values_of(increments)); };
    const auto solve = [&] {
      const Vec newest = increments.back().get();
      const RightHandSide::Linearisation linear =
          rhs_.linearise(t, y.map([&](Int i) { return y[i] + newest[i]; }));
      const Factors factors = factor(linear.jacobian, step, request.is_fixed);
      const Bool has_converged =
          iterate_newton(run_, tolerance_, y, increments,
                         [&](const std::vector<Vec>& z) { return correction(factors, step, y, z); });
      Trial trial = result();
      trial.is_solved = has_converged && (factors.are_regular || request.is_fixed);
      estimate_error(trial, *factors.solvers.front(), y, linear.f, values_of(increments));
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

  // For each eigenvalue of A⁻¹, the real one first.
  struct Factors {
    std::vector<std::unique_ptr<LinearSolver>> solvers;
    Bool are_regular;
  };

  Factors factor(const Vec& jacobian, const TimeStep& step, Bool regularises) const {
    const Real per_step = reciprocal(step.length);
    Factors factors{.are_regular = boolean(run_.builder, true)};
    const auto add = [&](Field field, const Shift& shift) {
      LinearSolver& solver = *factors.solvers.emplace_back(rhs_.make_linear_solver(field));
      factors.are_regular = factors.are_regular && solver.setup(jacobian, shift, regularises);
    };
    if (real_stages_ > 0) add(Field::real, {method_.real_eigenvalue * per_step});
    for (const Weights& pair : method_.complex_eigenvalues)
      add(Field::complex, {pair[0] * per_step, pair[1] * per_step});
    return factors;
  }

  std::vector<Vec> transformed(const Matrix& matrix, const std::vector<Vec>& stages) const {
    std::vector<Vec> result;
    for (const Weights& row : matrix) result.push_back(combine(nullptr, run_.number(1), row, stages));
    return result;
  }

  std::vector<Vec> correction(const Factors& factors, const TimeStep& step, const Vec& y,
                              const std::vector<Vec>& z) const {
    std::vector<Vec> slopes;
    slopes.reserve(z.size());
    for (size_t i = 0; i < z.size(); ++i)
      slopes.push_back(rhs_(step.at(method_.c[i]), y.map([&](Int j) { return y[j] + z[i][j]; })));
    const std::vector<Vec> f = transformed(method_.inverse_transform, slopes),
                           w = transformed(method_.inverse_transform, z);
    const auto residual = [&](size_t row, size_t first, const Weights& eigenvalues) {
      return rhs_.add_mass_times(f[row], -reciprocal(step.length), eigenvalues, std::span(w).subspan(first));
    };

    std::vector<Vec> changes;
    if (real_stages_ > 0)
      changes.push_back(factors.solvers.front()->solve(residual(0, 0, {method_.real_eigenvalue})));
    for (size_t pair = 0; pair < method_.complex_eigenvalues.size(); ++pair) {
      const double alpha = method_.complex_eigenvalues[pair][0], beta = method_.complex_eigenvalues[pair][1];
      const size_t row = changes.size();
      const auto [re, im] = factors.solvers[real_stages_ + pair]->solve(
          residual(row, row, {alpha, -beta}), residual(row + 1, row, {beta, alpha}));
      changes.insert(changes.end(), {re, im});
    }
    return transformed(method_.transform, changes);
  }

  // Hairer's estimate. For a very stiff variable it tends to that variable's distance from its slow solution,
  // which no shorter step reduces, so a failed estimate is formed again from a start that is moved by it.
  void estimate_error(Trial& trial, const LinearSolver& solver, const Vec& y, const Vec& f,
                      const std::vector<Vec>& z) const {
    const auto solve = [&](const Vec& side) {
      return real_stages_ > 0 ? solver.solve(side) : solver.solve(side, run_.zeros()).first;
    };
    const auto from_slope = [&](const Vec& slope) {
      return solve(rhs_.add_mass_times(slope, reciprocal(trial.step.length), method_.error, z));
    };
    const Vec first = from_slope(f);
    const VecVar error(first);
    if_(mean_square(first, tolerance_.weights(y, trial.y)) > 1, [&] {
      error.set(from_slope(rhs_(trial.step.start, y.map([&](Int i) { return y[i] + first[i]; }))));
    });
    trial.error = error.get();
    // The real part of 1/(α + iβ) is α/(α² + β²).
    const auto real_shift = [](const Weights& pair) { return pair[0] + pair[1] * pair[1] / pair[0]; };
    const double eigenvalue =
        real_stages_ > 0 ? method_.real_eigenvalue : real_shift(method_.complex_eigenvalues[0]);
    error_.measure(trial, y, eigenvalue * reciprocal(trial.step.length), solve);
  }

  Run& run_;
  const Method& method_;
  const Tolerance& tolerance_;
  size_t real_stages_;
  const RightHandSide& rhs_;
  ImplicitError error_;
};

}  // namespace

std::unique_ptr<Stepper> make_collocation(const StepperContext& context) {
  return std::make_unique<Collocation>(context);
}

}  // namespace odec::integrate
