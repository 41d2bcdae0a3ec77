// Rosenbrock methods, in the form that needs no product with the Jacobian (Hairer and Wanner, IV.7):
//   (M/(hγ) − J)·uᵢ = f(t + cᵢh, y + Σ aᵢⱼuⱼ) + M·Σ couplingᵢⱼ·uⱼ/h + h·dᵢ·∂f/∂t,   y₁ = y + Σ bᵢuᵢ.
#include <algorithm>

#include "compiler/integrate/steppers/implicit_error.h"

namespace odec::integrate {
namespace {

class Rosenbrock final : public Stepper {
 public:
  explicit Rosenbrock(const StepperContext& context)
      : method_(context.run.config.method), rhs_(context.rhs), error_(context) {}

  Vec restart(Real t, const Vec& y) override { return rhs_(t, y); }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    const Real one = real_like(step.length, 1), per_step = reciprocal(step.length);
    const RightHandSide::Linearisation at_start = rhs_.linearise(t, y);
    const Real shift = per_step * (1 / method_.gamma);
    const std::unique_ptr<LinearSolver> solver = rhs_.make_linear_solver();
    const Bool is_regular = solver->setup(at_start.jacobian, {shift}, boolean(t.builder(), false));

    std::vector<Vec> stages;
    for (size_t i = 0; i < method_.c.size(); ++i) {
      combine_ahead(sums_from(i), stages);
      Vec side = i == 0 ? at_start.f : rhs_(step.at(method_.c[i]), combine(&y, one, method_.a[i], stages));
      side = rhs_.add_mass_times(side, per_step, method_.coupling[i], stages);
      if (at_start.time_derivative)
        side = combine(&side, step.length, std::array{method_.d[i]}, std::array{*at_start.time_derivative});
      stages.push_back(solver->solve(side));
    }
    Trial trial{.step = step,
                .y = combine(&y, one, method_.b, stages),
                .error = combine(nullptr, one, method_.error, stages),
                .interpolant =
                    [=, this] { return weighted_dense_output(step, y, one, method_.dense.weights, stages); },
                .is_solved = is_regular};
    error_.measure(trial, y, shift, [&](const Vec& side) { return solver->solve(side); });
    return trial;
  }

 private:
  // The weights of all that is still to be summed from the stages.
  Matrix sums_from(size_t stage) const {
    Matrix rows(method_.coupling.begin() + stage, method_.coupling.end());
    // The last stages of a stiffly accurate method, and its result, each go on from the one before.
    const auto continues = [](const Weights& row, const Weights& before) {
      return before.size() <= row.size() && std::ranges::equal(before, std::span(row).first(before.size()));
    };
    for (size_t i = stage; i <= method_.a.size(); ++i) {
      const Weights& row = i < method_.a.size() ? method_.a[i] : method_.b;
      if (i == stage || !continues(row, method_.a[i - 1])) rows.push_back(row);
    }
    return rows;
  }

  const Method& method_;
  const RightHandSide& rhs_;
  ImplicitError error_;
};

}  // namespace

std::unique_ptr<Stepper> make_rosenbrock(const StepperContext& context) {
  return std::make_unique<Rosenbrock>(context);
}

}  // namespace odec::integrate
