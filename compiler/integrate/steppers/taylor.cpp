// The Taylor series of the solution, cut off where its last two terms are within the tolerance. Small last
// terms do not prove small later ones: t^30 has none at 0, and a pulse hardly any before it comes. So the
// step is also checked at its end, where the polynomial's slope must agree with the model's. Where the
// model is not analytic at the step's start, as t^0.5*exp(-t) is not, the series may be all zeros and agree
// at the end as well. So a step that the series has not limited is checked inside too.
#include <algorithm>
#include <cmath>

#include "compiler/derive/taylor_series.h"
#include "compiler/integrate/stepper.h"
#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// The step as a multiple of the series' scale. Below the first, the scale was too far off to trust the
// weights.
constexpr double least_step_ratio = 0.125, most_step_ratio = 16;

// Of the step. It is far from the simple fractions, at which a periodic rate may vanish too.
constexpr double inner_point = 0.381966;

struct TaylorExpansion {
  std::vector<Expr> coefficients;  // over the variables, `scale` and `carried`
  Expr scale;
  // The library functions and reciprocals at order 0. The check at the end of a step computes them for the
  // next.
  std::vector<Expr> carried;
  std::vector<Expr> carried_values;
};

TaylorExpansion expand(const derive::Problem& problem, int order) {
  TaylorExpansion expansion{.scale = problem.graph->symbol("h")};
  const std::vector<Expr> coefficients = taylor_coefficients(problem, expansion.scale, order);
  ExprSet moving{problem.time};
  for (const Expr symbol : problem.symbols()) moving.insert(symbol);
  const ExprSet varying = dependents(coefficients, moving),
                scaled = dependents(coefficients, {expansion.scale});

  ExprMap<Expr> stand_ins;
  const auto is_carried = [&](Expr e) {
    const bool is_costly =
        traits(e.op()).cost >= symbolic::Cost::division && (e.op() != Op::divide || varying.contains(e[1]));
    return is_costly && varying.contains(e) && !scaled.contains(e);
  };
  for (const Expr node : post_order(coefficients, is_carried)) {
    if (!is_carried(node)) continue;
    stand_ins[node] = expansion.carried.emplace_back(problem.graph->symbol("carried"));
    expansion.carried_values.push_back(node);
  }
  expansion.coefficients = substitute(coefficients, stand_ins);
  return expansion;
}

bool is_autonomous_cubic(const derive::Problem& problem) {
  const std::vector<Expr> rates = problem.equations();
  return symbolic::Facts(problem.symbols()).degree(rates) <= 3 &&
         symbolic::Facts(std::array{problem.time}).degree(rates) == 0;
}

class Taylor final : public Stepper {
 public:
  Taylor(const StepperContext& context, const TaylorExpansion& expansion)
      : run_(context.run),
        tolerance_(context.tolerance),
        order_(run_.config.method.order),
        size_(run_.problem.variables.size()),
        always_checks_(!expansion.carried.empty() || !is_autonomous_cubic(run_.problem)),
        series_(run_.environment, expansion.coefficients,
                {{run_.problem.symbols(), {expansion.scale}, expansion.carried}}),
        at_point_(context.rhs.followed_by(expansion.carried_values,
                                          {{run_.problem.symbols()}, always_checks_ ? 3 : 2})),
        carried_(run_.builder, run_.config.real, expansion.carried.size()),
        must_check_end_(boolean(run_.builder, true)),
        most_log_ratio_(real(run_.builder, Type::f32, 0)) {}

  Vec restart(Real t, const Vec& y) override {
    const Vec values = at_point_(t, y);
    carried_.set(carried_part(values));
    must_check_end_ = true;
    most_log_ratio_ = std::log2(most_step_ratio);
    return values.slice(0, size_);
  }

  Trial attempt(Real t, const Vec& y, const StepRequest& request) override {
    const Real scale = request.proposal;
    const Vec all = series_(t, {y, Vec(run_.builder, y.type(), {scale}), carried_.get()});
    DenseOutput series{t, scale, {y}};
    for (int k = 0; k < order_; ++k) series.coefficients.push_back(all.slice(k * size_, size_));

    const Real ratio = longest_step_ratio(series), natural = scale * ratio;
    const TimeStep step = request.interval(natural);
    const Real theta = step.length * reciprocal(scale);
    Trial trial{.step = step, .y = series.at(theta), .interpolant = [=] {
                  return rescaled(series, theta, step.length);
                }};

    trial.change = [=] {
      const Vec mean =
          DenseOutput{t, scale, {series.coefficients.begin() + 1, series.coefficients.end()}}.at(theta);
      return mean.map([&](Int i) { return theta * mean[i]; });
    };

    const Bool is_usable = ratio > least_step_ratio;
    const VecVar error(run_.zeros()), carried(carried_.get());
    Var<Real> error_size(run_.number(0));
    // A polynomial field of low degree can hide terms only where its series starts with zeros, and then the
    // series allows a much longer step than the one before.
    if_(always_checks_ ? boolean(run_.builder, true) : must_check_end_ || ratio > 2, [&] {
      const Vec values = at_point_(step.end, trial.y), slope = series.derivative().at(theta);
      // Integrated over the step, and with room for a next term that is a little larger than the last.
      const Real share = theta * (0.25 / (order_ + 1));
      const Vec defect = y.map([&](Int i) { return share * fma(-scale, values[i], slope[i]); });
      error.set(defect);
      error_size = mean_square(defect, tolerance_.weights(y, trial.y));
      carried.set(carried_part(values));
    });
    if (always_checks_) {
      if_(must_check_end_ || ratio > most_step_ratio / 2, [&] {
        const Vec values = at_point_(step.at(inner_point), series.at(inner_point * theta));
        const Vec slope = series.derivative().at(inner_point * theta);
        const Vec defect = y.map([&](Int i) { return theta * fma(-scale, values[i], slope[i]); });
        error_size = error_size + mean_square(defect, tolerance_.weights(y, trial.y));
      });
    }
    trial.error = error.get();
    trial.error_size = error_size + select(is_usable, run_.number(0), INFINITY);
    trial.next_length = select(trial.error_size <= 1, natural, step.length * (1.0 / 3));
    // As for a rejection, after which the step must not grow back.
    must_check_end_ = true;
    most_log_ratio_ = 0;
    trial.commit = [this, carried] {
      carried_.set(carried.get());
      must_check_end_ = false;
      most_log_ratio_ = std::log2(most_step_ratio);
    };
    return trial;
  }

 private:
  Vec carried_part(const Vec& values) const { return values.slice(size_, values.size() - size_); }

  // Two terms, because every other one vanishes where the solution is symmetric.
  Real longest_step_ratio(const DenseOutput& series) const {
    const Vec& y = series.coefficients[0];
    // A variable that starts at 0 has no scale but what the step gives it, perhaps only at the second order.
    const Vec &first = series.coefficients[1], &second = series.coefficients[2];
    const Vec weights = tolerance_.weights(
        y, tolerance_.follows_variables() ? y.map([&](Int i) { return max(abs(first[i]), abs(second[i])); })
                                          : first);
    const auto log_ratio = [&](int k) {
      const Real size = reduce(Op::add, size_, run_.number(0), [&](Real sum, Int i) {
        return fma(abs(series.coefficients[k][i]), weights[i], sum);
      });
      return fma(estimate_log2(size), -1.0 / k, std::log2(std::max<size_t>(size_, 1)) / (2 * k));
    };
    const Real last = log_ratio(order_), before_last = log_ratio(order_ - 1);
    const Real shorter =
        select(before_last < last, before_last, last);  // NaN if the last is, and then the least
    return run_.to_working(
        estimate_exp2(min(max(shorter, std::log2(least_step_ratio) - 0.1), most_log_ratio_)));
  }

  static DenseOutput rescaled(DenseOutput series, Real theta, Real length) {
    Real power = real_like(theta, 1);
    for (Vec& coefficient : series.coefficients) {
      coefficient = coefficient.map([&](Int i) { return power * coefficient[i]; });
      power = power * theta;
    }
    series.length = length;
    return series;
  }

  Run& run_;
  const Tolerance& tolerance_;
  int order_;
  size_t size_;
  bool always_checks_;
  Formula series_;
  Formula at_point_;
  VecVar carried_;
  Var<Bool> must_check_end_;  // after a restart or a rejection
  Var<Real> most_log_ratio_;
};

}  // namespace

std::unique_ptr<Stepper> make_taylor(const StepperContext& context) {
  return std::make_unique<Taylor>(context, expand(context.run.problem, context.run.config.method.order));
}

}  // namespace odec::integrate
