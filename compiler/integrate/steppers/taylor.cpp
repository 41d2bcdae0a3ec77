// The Taylor series of the solution, cut off where its last two terms are within the tolerance.
//
// At the step's end the model's slope exceeds the polynomial's by a defect d. That grows about as θ^order, so
// the terms that were cut off add up to the *tail* h·d/(order + 1), which the step takes as one more term.
// The tail also checks the step, since small last terms do not prove small later ones: t^30 has none at 0,
// and a pulse hardly any before it comes. Where the model is not analytic at the step's start, as
// t^0.5*exp(-t) is not, the series may be all zeros and agree at the end as well. So a step that the series
// has not limited is checked inside too.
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

// Of the tail, which counts as the error. That leaves room for a next term that is larger than the last.
constexpr double tail_share = 0.25;

struct TaylorExpansion {
  std::vector<Expr> coefficients;  // over the variables, `scale` and `carried`
  Expr scale;
  // The library functions and reciprocals at order 0. The end of a step computes them for the next.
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

// Horner's rule, applied to the partial sums that it has left in finding the value.
Vec slope_at(const DenseOutput& series, Real theta) {
  return series.coefficients.front().map([&](Int i) {
    Real value = series.coefficients.back()[i], slope = value;
    for (size_t k = series.coefficients.size() - 1; --k > 0;) {
      value = fma(value, theta, series.coefficients[k][i]);
      slope = fma(slope, theta, value);
    }
    return slope;
  });
}

Real whole_power(Real base, int exponent) {
  if (exponent == 1) return base;
  const Real root = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

class Taylor final : public Stepper {
 public:
  Taylor(const StepperContext& context, const TaylorExpansion& expansion)
      : run_(context.run),
        rhs_(context.rhs),
        tolerance_(context.tolerance),
        order_(run_.config.method.order),
        size_(run_.problem.variables.size()),
        checks_inside_(!expansion.carried.empty() || !is_autonomous_cubic(run_.problem)),
        series_(run_.environment, expansion.coefficients,
                {{run_.problem.symbols(), {expansion.scale}, expansion.carried}}),
        at_point_(context.rhs.followed_by(expansion.carried_values,
                                          {{run_.problem.symbols()}, checks_inside_ ? 4 : 2})),
        carried_(run_.builder, run_.config.real, expansion.carried.size()),
        is_untried_(boolean(run_.builder, true)),
        most_log_ratio_(real(run_.builder, Type::f32, 0)) {}

  Vec restart(Real t, const Vec& y) override {
    const Vec values = at_point_(t, y);
    carried_.set(carried_part(values));
    is_untried_ = true;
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
    const Vec at_end = defect(series, step.end, theta), weights = tolerance_.weights(y, series.at(theta));
    const Real tail_per_defect = theta * (1.0 / (order_ + 1)),
               error_per_defect = tail_share * tail_per_defect;
    Trial trial = with_tail(series, step, theta, tail_per_defect, at_end);

    Var<Real> error_size(select(ratio > least_step_ratio,
                                error_per_defect * (error_per_defect * mean_square(at_end, weights)),
                                INFINITY));
    if_(boolean(run_.builder, checks_inside_) && (is_untried_ || ratio > most_step_ratio / 2), [&] {
      const Vec inside = defect(series, step.at(inner_point), inner_point * theta);
      error_size = fma(theta, theta * mean_square(inside, weights), error_size);
    });
    trial.error = at_end.map([&](Int i) { return error_per_defect * at_end[i]; });
    trial.error_size = error_size;
    trial.next_length = select(trial.error_size <= 1, natural, step.length * (1.0 / 3));
    // As for a rejection, after which the step must not grow back.
    is_untried_ = true;
    most_log_ratio_ = 0;
    trial.commit = [this, carried = carried_part(at_point_(step.end, trial.y))] {
      carried_.set(carried);
      is_untried_ = false;
      most_log_ratio_ = std::log2(most_step_ratio);
    };
    return trial;
  }

 private:
  Vec carried_part(const Vec& values) const { return values.slice(size_, values.size() - size_); }

  // The model's slope less the polynomial's, both by θ. Where x' = u, that is just the last term of u.
  Vec defect(const DenseOutput& series, Real time, Real theta) const {
    const Vec rates = at_point_(time, series.at(theta)), slope = slope_at(series, theta);
    const std::vector<size_t>& positions = rhs_.positions();
    return slope.map([&](Int i) {
      const auto place = std::ranges::find(positions, i.constant());
      if (place == positions.end()) return fma(series.length, rates[i], -slope[i]);
      const Real last = series.coefficients.back()[rhs_.velocities()[place - positions.begin()]];
      return series.length * (whole_power(theta, order_) * last);
    });
  }

  // The step to `theta`, with the tail factor·defect.
  static Trial with_tail(const DenseOutput& series, const TimeStep& step, Real theta, Real factor,
                         const Vec& defect) {
    const auto plus_tail = [=](const Vec& base) {
      return base.map([&](Int i) { return fma(factor, defect[i], base[i]); });
    };
    Trial trial{.step = step, .y = plus_tail(series.at(theta))};
    trial.interpolant = [=] {
      DenseOutput dense = rescaled(series, theta, step.length);
      dense.coefficients.push_back(defect.map([&](Int i) { return factor * defect[i]; }));
      return dense;
    };
    trial.change = [=] {
      const Vec mean =
          DenseOutput{.coefficients = {series.coefficients.begin() + 1, series.coefficients.end()}}.at(theta);
      return plus_tail(mean.map([&](Int i) { return theta * mean[i]; }));
    };
    return trial;
  }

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
  const RightHandSide& rhs_;
  const Tolerance& tolerance_;
  int order_;
  size_t size_;
  bool checks_inside_;  // a polynomial field of low degree can hide nothing there
  Formula series_;
  Formula at_point_;
  VecVar carried_;
  Var<Bool> is_untried_;  // after a restart or a rejection
  Var<Real> most_log_ratio_;
};

}  // namespace

std::unique_ptr<Stepper> make_taylor(const StepperContext& context) {
  return std::make_unique<Taylor>(context, expand(context.run.problem, context.run.config.method.order));
}

}  // namespace odec::integrate
