// The integrals as quadrature variables of the costates' own Runge-Kutta method. Its stages have already
// computed what is dear in the integrands, and the costates need no dense output.
#include <ranges>

#include "compiler/integrate/reverse/gradient_quadrature.h"
#include "compiler/integrate/reverse/quadrature_sums.h"
#include "compiler/integrate/steppers/stage_sums.h"

namespace odec::integrate {
namespace {

// Errors count against a multiple of the integral so far, since the estimate is of a lower order than the
// result. Where the integrand cancels itself, they add up over many steps while the integral does not. So
// that scale falls with the square of the share that has not cancelled, down to a share of the step's own
// part.
constexpr double slack_of_total = 2, share_of_step = 0.1;

QuadratureRule rule_of(const Method& method) {
  QuadratureRule rule;
  for (const auto& [node, weight] : std::views::zip(method.c, method.b))
    if (weight != 0) rule.nodes.push_back(node), rule.weights.push_back(weight);
  return rule;
}

class StageQuadrature final : public GradientQuadrature {
 public:
  StageQuadrature(Run& run, const Tolerance& tolerance)
      : run_(run),
        method_(run.config.method),
        tolerance_(tolerance),
        adjoint_(*run.problem.adjoint),
        sums_(run, rule_of(method_)),
        totals_(run.builder, run.config.real, adjoint_.probes.size()),
        peaks_(run.builder, run.config.real, adjoint_.probes.size()),
        magnitudes_(run.builder, run.config.real, adjoint_.probes.size()) {}

  void start() override {
    for (const VecVar* each : {&totals_, &peaks_, &magnitudes_}) each->fill(run_.number(0));
  }

  Estimate estimate(const Trial& trial, Real objective_scale) override {
    const size_t count = adjoint_.factored.symbols.size();
    std::vector<Vec> probes, values;
    for (const Vec& stage : trial.by_products) probes.push_back(stage.view(count, adjoint_.probes.size()));
    for (const auto& [stage, weight] : std::views::zip(trial.by_products, method_.b))
      if (weight != 0) values.push_back(stage.view(0, count));

    const Real length = trial.step.length;
    const Vec integrals = combine(nullptr, length, method_.b, probes);
    const Vec sizes = integrals.map([&](Int i) {
      return max(abs(integrals[i]), 0.5 * length * (abs(probes.front()[i]) + abs(probes.back()[i])));
    });
    const Vec totals = sizes.map([&](Int i) { return totals_.elements()[i] + integrals[i]; }),
              peaks = sizes.map([&](Int i) { return max(peaks_.elements()[i], abs(totals[i])); }),
              magnitudes = sizes.map([&](Int i) { return magnitudes_.elements()[i] + sizes[i]; });
    const Vec weights = sizes.map([&](Int i) {
      const Real uncancelled = peaks[i] * estimate_reciprocal(magnitudes[i]);
      const Real scale = max(slack_of_total * uncancelled * uncancelled * peaks[i], share_of_step * sizes[i]);
      return estimate_reciprocal(tolerance_.rtol() * fma(share_of_objective, objective_scale, scale));
    });

    const auto size_by = [&](const Weights& row) {
      const Vec errors = combine(nullptr, length, row, probes);
      const Real size = largest_of(errors.map([&](Int i) { return abs(errors[i]) * weights[i]; }));
      return size * size;
    };
    const Real size = size_by(method_.error);
    return {method_.coarse_error.empty() ? size : extrapolate_error(size, size_by(method_.coarse_error)),
            method_.error_order + 1, [=, this, step = trial.step](const VecVar& gradient) {
              sums_.add_to(gradient, step, values);
              totals_.set(totals);
              peaks_.set(peaks);
              magnitudes_.set(magnitudes);
            }};
  }

 private:
  Run& run_;
  const Method& method_;
  const Tolerance& tolerance_;
  const derive::Adjoint& adjoint_;
  QuadratureSums sums_;
  // Of the probes, so far.
  VecVar totals_;
  VecVar peaks_;       // the totals' largest magnitudes
  VecVar magnitudes_;  // about the integrals of their magnitudes
};

}  // namespace

std::unique_ptr<GradientQuadrature> make_stage_quadrature(Run& run, const Tolerance& tolerance) {
  return std::make_unique<StageQuadrature>(run, tolerance);
}

}  // namespace odec::integrate
