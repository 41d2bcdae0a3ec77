// Rosenbrock methods, in the form that needs no product with the Jacobian (Hairer and Wanner, IV.7):
//   (M/(hγ) − J)·uᵢ = f(t + cᵢh, y + Σ aᵢⱼuⱼ) + M·Σ couplingᵢⱼ·uⱼ/h + h·dᵢ·∂f/∂t,   y₁ = y + Σ bᵢuᵢ.
#include <algorithm>
#include <cmath>

#include "compiler/integrate/steppers/implicit_error.h"
#include "compiler/integrate/steppers/stored_stages.h"
#include "compiler/kernel/fast_memory.h"
#include "compiler/symbolic/traverse.h"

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

// With a first column for y.
Matrix after_weight_of_y(double weight, Matrix rows) {
  for (Weights& row : rows) row.insert(row.begin(), weight);
  return rows;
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
        .is_solved = stages.is_regular};
    if (stages.stored)
      trial.value_at = [=, this, interpolant = trial.interpolant, stored = *stages.stored](Real theta) {
        return value_from_loop(interpolant(), stored, theta);
      };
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
    std::optional<StoredStages> stored;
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
  // branch.
  Stages rolled_stages(const TimeStep& step, const Vec& y, Real shift) const {
    Builder& builder = run_.builder;
    const size_t count = method_.c.size();
    const Method tableau = is_interpolated_.constant() == 0 ? method_ : with_midstep_stage(method_);
    // It holds y, the stages, and the value at which the last of them evaluates f. With y among its terms a
    // sum is never empty, and needs no branch around its loop.
    const StoredStages stored(builder, y.type(), y.size(), count + 2);
    stored.set(run_.integer(0), y);
    const StageWeights a(builder, y.type(), after_weight_of_y(1, tableau.a), count + 1),
        coupling(builder, y.type(), after_weight_of_y(0, tableau.coupling), count + 1);
    const Real per_step = reciprocal(step.length);

    Stages stages{rhs_.make_linear_solver()};
    Var<Bool> is_regular(boolean(builder, true));
    const VecVar latest(run_.zeros()), time_derivative = run_.new_vector(), side = run_.new_vector();
    expect_accesses(side.elements(), 2.0 * count);
    for_(run_.integer(0), to_int(Type::i32, is_interpolated_) + count, [&](Int i) {
      const VecVar value = run_.new_vector();
      const auto weights = [&](Int j) { return std::array{a(i, j), per_step * coupling(i, j)}; };
      const StoredStages::Pair of_latest = weights(i);
      stored.sum_twice(
          max(i, 1), weights,
          [&](size_t k) {
            const Real u = latest.elements()[k];
            return std::array{of_latest[0] * u, of_latest[1] * u};
          },
          [&](size_t k, StoredStages::Pair sums) {
            value.elements().set(k, sums[0]);
            side.elements().set(k, sums[1]);
          });
      if_(i == count - 1, [&] { stored.set(run_.integer(count + 1), value.get()); });

      const RightHandSide::Linearisation here = rhs_.linearise(stage_time(step, tableau.c, i), value.get());
      // In memory, f leaves its registers to the Jacobian.
      each(builder, y.size(), [&](Int k) {
        side.elements().set(k, select(rhs_.is_differential(k), here.f[k] + side.elements()[k], here.f[k]));
      });
      if_(i == 0, [&] {
        is_regular = stages.solver->setup(here.jacobian, {shift}, boolean(builder, false));
        if (here.time_derivative) time_derivative.set(*here.time_derivative);
      });
      const Real of_time = step.length * ConstantTable<Real>(builder, y.type(), tableau.d)[i];
      latest.set(stages.solver->solve(y.map([&](Int k) {
        const bool reads_time = here.time_derivative && (*here.time_derivative)[k].constant() != 0;
        return reads_time ? fma(of_time, time_derivative.elements()[k], side.elements()[k])
                          : side.elements()[k];
      })));
      if_(i < count, [&] { stored.set(i + 1, latest.get()); });
    });
    stages.is_regular = is_regular;
    stages.stored = stored;
    for (size_t i = 0; i < count; ++i) stages.u.push_back(stored[i + 1]);
    // For a stiffly accurate method, that is the last stage alone.
    Weights rest = method_.b;
    rest.resize(count);
    for (size_t j = 0; j < method_.a.back().size(); ++j) rest[j] -= method_.a.back()[j];
    const Vec last_value = stored[count + 1];
    stages.y = combine(&last_value, run_.number(1), rest, stages.u);
    if (tableau.c.size() > count) stages.midstep_error = latest.get();
    return stages;
  }

  // What a switch reads comes from the coefficients all the same: rounded otherwise, it might fall short of
  // the crossing that was found.
  Vec value_from_loop(const DenseOutput& dense, const StoredStages& stored, Real theta) const {
    const Vec &y = dense.coefficients.front(), by_coefficients = dense.at(theta);
    const StageWeights of_power(run_.builder, y.type(), after_weight_of_y(0, method_.dense.weights),
                                method_.c.size() + 1);
    const Real zero = run_.number(0);
    const VecVar value = run_.new_vector();
    stored.sum_twice(
        run_.integer(std::ssize(method_.c) + 1),
        [&](Int stage) {
          Real weight = zero;
          for (auto power = std::ssize(method_.dense.weights); power-- > 0;)
            weight = theta * (weight + of_power(run_.integer(power), stage));
          return std::array{weight, zero};
        },
        [&](size_t) { return std::array{zero, zero}; },
        [&](size_t k, StoredStages::Pair sums) { value.elements().set(k, y[k] + sums[0]); });
    std::vector<Expr> arguments;
    for (const derive::Switch& each : run_.problem.state_switches) arguments.push_back(each.argument);
    const ExprMap<int> is_read = symbolic::count_uses(arguments);
    for (size_t k = 0; k < y.size(); ++k)
      if (is_read.contains(run_.problem.variables[k].symbol)) value.elements().set(k, by_coefficients[k]);
    return value.get();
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
