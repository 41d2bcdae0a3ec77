// Singly diagonally implicit Runge-Kutta methods, perhaps with an explicit first stage (SDIRK and ESDIRK;
// Hairer and Wanner, IV.6). Newton's method solves for each stage's increment zᵢ in turn:
//   zᵢ = h·Σ aᵢⱼkⱼ + hγ·kᵢ over j < i,   M·kᵢ = f(t + cᵢh, y + zᵢ),   y₁ = y + h·Σ bᵢkᵢ.
// The slope kᵢ is recovered from zᵢ: evaluating f there would multiply Newton's error by the stiffness.
#include "compiler/integrate/steppers/implicit_error.h"
#include "compiler/integrate/steppers/simplified_newton.h"

namespace odec::integrate {
namespace {

class Dirk final : public Stepper {
 public:
  explicit Dirk(const StepperContext& context)
      : run_(context.run),
        method_(run_.config.method),
        tolerance_(context.tolerance),
        gamma_(method_.a.back().back()),
        first_implicit_(method_.a.front().front() == 0 ? 1 : 0),
        rhs_(context.rhs),
        error_(context),
        slope_(run_.new_vector()) {}

  Vec restart(Real t, const Vec& y) override {
    Vec f = rhs_(t, y);
    slope_.set(f.map([&](Int i) { return select(rhs_.is_differential(i), f[i], 0); }));
    return f;
  }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    Stages stages{.latest = VecVar(y), .is_first_try = Var(boolean(run_.builder, true))};
    for (size_t i = 0; i < method_.c.size(); ++i) {
      stages.increments.emplace_back(run_.zeros());
      stages.slopes.push_back(i < first_implicit_ ? slope_ : VecVar(run_.zeros()));
    }
    const auto result = [&] { return trial_of(step, y, values_of(stages.slopes)); };
    const auto solve = [&] {
      const Real shift = reciprocal(gamma_ * step.length);
      const Vec jacobian = rhs_.linearise(t, stages.latest.get()).jacobian;
      const std::unique_ptr<LinearSolver> solver = rhs_.make_linear_solver();
      const Bool is_regular = solver->setup(jacobian, {shift}, request.is_fixed);
      const Bool has_converged = solve_stages(stages, *solver, step, y, is_regular || request.is_fixed);
      Trial trial = result();
      trial.is_solved = has_converged;
      if (!method_.is_adaptive()) return trial;
      // The plain estimate is unbounded for stiff variables; the step's own matrix damps them.
      trial.error = solver->solve(rhs_.add_mass_times(run_.zeros(), run_.number(1 / gamma_), method_.error,
                                                      values_of(stages.slopes)));
      error_.measure(trial, y, shift, [&](const Vec& side) { return solver->solve(side); });
      return trial;
    };
    return solve_step(run_, request.is_fixed, solve, result);
  }

 private:
  struct Stages {
    std::vector<VecVar> increments;  // over y
    std::vector<VecVar> slopes;
    VecVar latest;  // the newest iterate of any stage
    Var<Bool> is_first_try;
  };

  Trial trial_of(const TimeStep& step, const Vec& y, const std::vector<Vec>& slopes) const {
    return {
        .step = step,
        .y = combine(&y, step.length, method_.b, slopes),
        .interpolant =
            [=, this] { return weighted_dense_output(step, y, step.length, method_.dense.weights, slopes); },
        .commit = [this, last = slopes.back()] { slope_.set(last); }};
  }

  Bool solve_stages(Stages& stages, const LinearSolver& solver, const TimeStep& step, const Vec& y,
                    Bool can_start) const {
    const Real shift = reciprocal(gamma_ * step.length);
    Var<Bool> has_converged(can_start);
    for (size_t i = first_implicit_; i < method_.c.size(); ++i) {
      if_(has_converged, [&] {
        const VecVar& increment = stages.increments[i];
        if (i > 0) if_(stages.is_first_try, [&] { increment.set(stages.increments[i - 1].get()); });
        const Vec known = i == 0 ? run_.zeros()
                                 : combine(nullptr, step.length, std::span(method_.a[i]).first(i),
                                           values_of(std::span(stages.slopes).first(i)));
        has_converged =
            iterate_newton(run_, tolerance_, y, std::span(&increment, 1), [&](const std::vector<Vec>& z) {
              const Vec f = rhs_(step.at(method_.c[i]), y.map([&](Int j) { return y[j] + z[0][j]; }));
              return std::vector{solver.solve(
                  rhs_.add_mass_times(f, shift, std::array{1.0, -1.0}, std::array{known, z[0]}))};
            });
        const Vec z = increment.get();
        stages.slopes[i].set(z.map([&](Int j) { return (z[j] - known[j]) * shift; }));
        stages.latest.set(z.map([&](Int j) { return y[j] + z[j]; }));
      });
    }
    stages.is_first_try = false;
    return has_converged;
  }

  Run& run_;
  const Method& method_;
  const Tolerance& tolerance_;
  double gamma_;
  size_t first_implicit_;
  const RightHandSide& rhs_;
  ImplicitError error_;
  VecVar slope_;  // at the start of the step, for an explicit first stage
};

}  // namespace

std::unique_ptr<Stepper> make_dirk(const StepperContext& context) { return std::make_unique<Dirk>(context); }

}  // namespace odec::integrate
