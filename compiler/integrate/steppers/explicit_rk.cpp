// Explicit Runge-Kutta methods (Hairer, Nørsett and Wanner, II.1 and II.4 to II.6):
//   kᵢ = f(t + cᵢh, y + h·Σ aᵢⱼkⱼ),   y₁ = y + h·Σ bᵢkᵢ,   error = h·Σ errorᵢ·kᵢ.
// After the stages comes the slope at the step's end, which starts the next step (first same as last), and
// then any stages that only the dense output needs.
#include "compiler/integrate/control/output_error.h"
#include "compiler/integrate/stepper.h"
#include "compiler/integrate/steppers/stage_sums.h"
#include "compiler/integrate/steppers/stored_stages.h"
#include "compiler/numerics/vec_stack.h"

namespace odec::integrate {
namespace {

class ExplicitRk final : public Stepper {
 public:
  explicit ExplicitRk(const StepperContext& context)
      : method_(context.run.config.method),
        tolerance_(context.tolerance),
        rhs_(context.rhs),
        sums_(method_, rhs_),
        slope_(context.run.new_vector()),
        by_products_(context.run.builder, context.run.config.real, rhs_.count_by_products()),
        outputs_(method_.is_adaptive() ? OutputError::of(context.run, tolerance_) : std::nullopt) {
    if (outputs_) f_and_product_.emplace(rhs_.followed_by_product());
  }

  Vec restart(Real t, const Vec& y) override {
    const RightHandSide::Evaluation first = rhs_.evaluate(t, y);
    keep(first);
    return rhs_.scaled(first.unscaled);
  }

  Trial attempt(Real /*t*/, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    Stages stages = y.builder().layout().rolls_stages ? rolled_stages(step, y) : unrolled_stages(step, y);
    const std::vector<Vec>& slopes = stages.slopes;
    Trial trial{.step = step, .y = sums_.sum(y, true, step.length, method_.b, slopes)};
    const RightHandSide::Evaluation last = rhs_.evaluate(step.end, trial.y);
    stages.add(last);
    trial.by_products = stages.by_products;

    if (method_.is_adaptive()) estimate_error(trial, y, slopes);
    if (outputs_) include_outputs(trial, y);
    trial.interpolant = [=, this] { return interpolant(step, y, slopes); };
    trial.tangent = [=, this] {
      const Vec slope = rhs_.scaled(slopes[0]);
      return slope.map([&](Int i) { return step.length * slope[i]; });
    };
    trial.change = [=, this] {
      return sums_.sum(y, false, step.length, method_.b, std::span(slopes).first(method_.c.size()));
    };
    trial.commit = [this, last] { keep(last); };
    return trial;
  }

 private:
  struct Stages {
    std::vector<Vec> slopes;
    std::vector<Vec> by_products;

    void add(const RightHandSide::Evaluation& stage) {
      slopes.push_back(stage.unscaled);
      by_products.push_back(stage.by_products);
    }
  };

  void keep(const RightHandSide::Evaluation& first_of_next_step) const {
    slope_.set(first_of_next_step.unscaled);
    by_products_.set(first_of_next_step.by_products);
  }

  Stages unrolled_stages(const TimeStep& step, const Vec& y) const {
    Stages stages{{slope_.get()}, {by_products_.get()}};
    const std::vector<Vec>& slopes = stages.slopes;
    for (size_t i = 1; i < method_.c.size(); ++i) {
      sums_.start_later_sums(slopes);
      stages.add(rhs_.evaluate(step.at(method_.c[i]), sums_.sum(y, true, step.length, method_.a[i], slopes)));
    }
    sums_.start_later_sums(slopes);
    return stages;
  }

  Stages rolled_stages(const TimeStep& step, const Vec& y) const {
    Builder& builder = y.builder();
    const std::vector<size_t> kept = sums_.kept_slopes(y.size());
    const StoredStages stored(builder, y.type(), kept.size(), method_.c.size());
    const VecStack by_products(builder, y.type(), rhs_.count_by_products(), method_.c.size());
    const VecVar latest(slope_.get().only(kept));
    stored.set(int32(builder, 0), latest.get());
    for_(int32(builder, 1), int32(builder, method_.c.size()), [&](Int i) {
      const Vec value = sums_.stage_value(y, step.length, stored, latest.get(), i);
      const RightHandSide::Evaluation stage = rhs_.evaluate(stage_time(step, method_.c, i), value);
      latest.set(stage.unscaled.only(kept));
      by_products.set(i, stage.by_products);
      stored.set(i, latest.get());
    });
    Stages stages{sums_.whole_slopes(y, step.length, stored), {by_products_.get()}};
    for (size_t i = 1; i < method_.c.size(); ++i)
      stages.by_products.push_back(by_products[int32(builder, i)]);
    return stages;
  }

  void estimate_error(Trial& trial, const Vec& y, const std::vector<Vec>& slopes) const {
    const Vec weights = tolerance_.weights(y, trial.y);
    trial.error = sums_.sum(y, false, trial.step.length, method_.error, slopes);
    trial.error_size = mean_square(trial.error, weights);
    if (method_.coarse_error.empty()) return;
    const Vec coarse = sums_.sum(y, false, trial.step.length, method_.coarse_error, slopes);
    trial.error_size = extrapolate_error(trial.error_size, mean_square(coarse, weights));
  }

  // A fast mode's error is large only near the bound of stability. The high-pass filter is h·J/2, which lets
  // a mode pass from h·|λ| = 1.4 on, and is computed only where the unfiltered error would matter.
  void include_outputs(Trial& trial, const Vec& y) const {
    constexpr double least_size = 0.1;
    const auto size_of = [&](const std::array<Vec, 3>& errors) {
      return outputs_->size(std::array{OutputError::Sample{trial.step.start, y, errors},
                                       OutputError::Sample{trial.step.end, trial.y, errors}});
    };
    const Vec& error = trial.error;
    Var<Real> size(trial.error_size);
    if_(size_of({error, error, error}) > max(size, least_size), [&] {
      const VecVar once(error), twice(error);
      for_(y.builder(), 2, [&](Int) {
        once.set(twice.get());
        const Vec both = (*f_and_product_)(trial.step.end, {trial.y, once.get()});
        twice.set(y.map([&](Int i) { return 0.5 * trial.step.length * both[i + y.size()]; }));
      });
      const Real of_outputs = size_of({error, once.get(), twice.get()});
      size = select(of_outputs > size, of_outputs, size);  // a NaN in `size` stays
    });
    trial.error_size = size;
  }

  // The weights are large and cancel, so they are applied to each slope's difference from the first.
  DenseOutput interpolant(const TimeStep& step, const Vec& y, std::vector<Vec> slopes) const {
    for (Vec& slope : slopes) slope = rhs_.scaled(slope);
    for (size_t i = 0; i < method_.dense.c.size(); ++i)
      slopes.push_back(
          rhs_(step.at(method_.dense.c[i]), combine(&y, step.length, method_.dense.a[i], slopes)));
    for (Vec& slope : std::span(slopes).subspan(1))
      slope = Vec(y.builder(), y.type(), y.size(),
                  [slope, first = slopes[0]](Int i) { return slope[i] - first[i]; });
    Matrix weights = method_.dense.weights;
    for (Weights& row : weights) row[0] = &row == &weights.front() ? 1 : 0;  // the sum of the row
    return weighted_dense_output(step, y, step.length, weights, slopes);
  }

  const Method& method_;
  const Tolerance& tolerance_;
  const RightHandSide& rhs_;
  StageSums sums_;
  VecVar slope_;
  VecVar by_products_;
  std::optional<OutputError> outputs_;
  std::optional<Formula> f_and_product_;
};

}  // namespace

std::unique_ptr<Stepper> make_explicit_rk(const StepperContext& context) {
  return std::make_unique<ExplicitRk>(context);
}

}  // namespace odec::integrate
