// Rosenbrock methods, in the form that needs no product with the Jacobian (Hairer and Wanner, IV.7):
//   (M/(hγ) − J)·uᵢ = f(t + cᵢh, y + Σ aᵢⱼuⱼ) + M·Σ couplingᵢⱼ·uⱼ/h + h·dᵢ·∂f/∂t,   y₁ = y + Σ bᵢuᵢ.
#include <algorithm>
#include <cmath>

#include "compiler/integrate/steppers/implicit_error.h"
#include "compiler/integrate/steppers/stored_stages.h"

namespace odec::integrate {
namespace {

// The error of the dense output at midstep (see ImplicitError) has the form of one more stage.
Method with_midstep_stage(Method method) {
  Weights &value = method.a.emplace_back(method.c.size()),
          &slope = method.coupling.emplace_back(method.c.size());
  for (size_t power = 1; power <= method.dense.weights.size(); ++power) {
    const Weights& row = method.dense.weights[power - 1];
    for (size_t j = 0; j < row.size(); ++j) {
      value[j] += std::pow(0.5, power) * row[j];
      slope[j] -= power * std::pow(0.5, power - 1) * row[j];
    }
  }
  method.c.push_back(0.5);
  method.d.push_back(0);
  return method;
}

class Rosenbrock final : public Stepper {
 public:
  explicit Rosenbrock(const StepperContext& context)
      : run_(context.run),
        method_(run_.config.method),
        rhs_(context.rhs),
        is_interpolated_(context.is_interpolated),
        error_(context) {}

  Vec restart(Real t, const Vec& y) override { return rhs_(t, y); }

  Trial attempt(Real /*t*/, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    const Real one = run_.number(1), shift = reciprocal(step.length) * (1 / method_.gamma);
    const Stages stages =
        run_.builder.layout().rolls_stages ? rolled_stages(step, y, shift) : unrolled_stages(step, y, shift);
    Trial trial{
        .step = step,
        .y = stages.y,
        .error = combine(nullptr, one, method_.error, stages.u),
        .interpolant =
            [=, this, u = stages.u] { return weighted_dense_output(step, y, one, method_.dense.weights, u); },
        .is_solved = stages.is_regular,
        .tangent = stages.tangent};
    error_.measure(
        trial, y, shift, [&](const Vec& side) { return stages.solver->solve(side); }, stages.midstep_error);
    return trial;
  }

 private:
  struct Stages {
    std::unique_ptr<LinearSolver> solver;
    Bool is_regular;
    std::vector<Vec> u;
    Vec y;
    std::optional<Vec> midstep_error;
    std::function<Vec()> tangent;
  };

  Stages unrolled_stages(const TimeStep& step, const Vec& y, Real shift) const {
    const RightHandSide::Linearisation at_start = rhs_.linearise(step.start, y);
    Stages stages{rhs_.make_linear_solver()};
    stages.is_regular = stages.solver->setup(at_start.jacobian, {shift}, boolean(run_.builder, false));
    std::vector<Vec>& u = stages.u;
    for (size_t i = 0; i < method_.c.size(); ++i) {
      combine_ahead(sums_from(i), u);
      Vec side =
          i == 0 ? at_start.f : rhs_(step.at(method_.c[i]), combine(&y, run_.number(1), method_.a[i], u));
      side = rhs_.add_mass_times(side, reciprocal(step.length), method_.coupling[i], u);
      if (at_start.time_derivative)
        side = combine(&side, step.length, std::array{method_.d[i]}, std::array{*at_start.time_derivative});
      u.push_back(stages.solver->solve(side));
    }
    stages.y = combine(&y, run_.number(1), method_.b, u);
    return stages;
  }

  // The code of f and of the solve is there once. What only the Jacobian needs sinks into the first stage's
  // branch. Until a stage is solved, its place in `stored` has the sum of its couplings. The sums that
  // follow the last stage are the result and the dense output's linear term.
  Stages rolled_stages(const TimeStep& step, const Vec& y, Real shift) const {
    Builder& builder = run_.builder;
    const size_t count = method_.c.size();
    Method tableau = is_interpolated_.constant() == 0 ? method_ : with_midstep_stage(method_);
    const size_t last = tableau.c.size();
    tableau.a.push_back(method_.b);
    tableau.coupling.push_back(method_.dense.weights.front());
    const StageWeights a(builder, y.type(), tableau.a, last),
        coupling(builder, y.type(), tableau.coupling, last);
    const StoredStages stored(builder, y.type(), y.size(), last + 1);
    const Real per_step = reciprocal(step.length);
    const Int end = to_int(Type::i32, is_interpolated_) + count;

    Stages stages{rhs_.make_linear_solver()};
    Var<Bool> is_regular(boolean(builder, true));
    const VecVar value(y), time_derivative = run_.new_vector();
    stored.set(run_.integer(0), run_.zeros());
    for_(run_.integer(0), end, [&](Int i) {
      const RightHandSide::Linearisation here = rhs_.linearise(stage_time(step, tableau.c, i), value.get());
      if_(i == 0, [&] {
        is_regular = stages.solver->setup(here.jacobian, {shift}, boolean(builder, false));
        if (here.time_derivative) time_derivative.set(*here.time_derivative);
      });
      const Vec couplings = y.map([&](Int k) { return stored.get(i, *k.constant()); });
      const Vec side = rhs_.add_mass_times(here.f, per_step, std::array{1.0}, std::array{couplings});
      const Real of_time = step.length * ConstantTable<Real>(builder, y.type(), tableau.d)[i];
      const VecVar u(stages.solver->solve(side.map([&](Int k) {
        const bool reads_time = here.time_derivative && (*here.time_derivative)[k].constant() != 0;
        return reads_time ? fma(of_time, time_derivative.elements()[k], side[k]) : side[k];
      })));
      stored.set(i, u.get());
      // The error at midstep has no weight, and must not bring in a NaN.
      if (last > count) if_(i == count, [&] { u.fill(run_.number(0)); });

      const Int next = select(i + 1 == end, last, i + 1);
      const auto weights = [&](Int j) { return std::array{a(next, j), coupling(next, j)}; };
      const StoredStages::Pair of_u = weights(i);
      stored.sum_twice(
          i, weights,
          [&](size_t k) {
            return std::array{fma(of_u[0], u.elements()[k], y[k]), of_u[1] * u.elements()[k]};
          },
          [&](size_t k, StoredStages::Pair sums) {
            value.elements().set(k, sums[0]);
            stored.set(next, k, sums[1]);
          });
    });
    stages.is_regular = is_regular;
    for (size_t i = 0; i < count; ++i) stages.u.push_back(stored[i]);
    stages.y = value.get();
    if (last > count) stages.midstep_error = stored[count];
    stages.tangent = [tangent = stored[last]] { return tangent; };
    return stages;
  }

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

  Run& run_;
  const Method& method_;
  const RightHandSide& rhs_;
  Bool is_interpolated_;
  ImplicitError error_;
};

}  // namespace

std::unique_ptr<Stepper> make_rosenbrock(const StepperContext& context) {
  return std::make_unique<Rosenbrock>(context);
}

}  // namespace odec::integrate
