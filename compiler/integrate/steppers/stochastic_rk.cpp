// Rößler's Runge-Kutta methods (2010) for the Itô SDE dy = f·dt + Σ gₖ·dWₖ. With slopes fⱼ = f(t + cⱼh, Fⱼ)
// and strengths gₖⱼ = gₖ(t + noise.cⱼ·h, Gⱼ), summed over earlier stages j and all noises k:
//   Fᵢ = y + h·Σ aᵢⱼfⱼ + Σ in_drift_stagesᵢⱼ·gₖⱼ·Iₖ₀/h,
//   Gᵢ = y + h·Σ noise.aᵢⱼ·fⱼ + √h·Σ in_noise_stagesᵢⱼ·gₖⱼ,
//   y₁ = y + h·Σ bⱼfⱼ + Σ gₖⱼ·weightsⱼ·(Iₖ, Iₖₖ/√h, Iₖ₀/h, Iₖₖₖ/h),
// where the I are the iterated Itô integrals over the step. Differences take the place of derivatives, so a
// root or a kink does no harm.
//
// The stages G are of no use where the strengths are constant. Where one noise moves what another's strength
// depends on, they would need Lévy areas to be of any. In both cases the noise's part of y₁ is Σ gₖ₁·Iₖ.
#include <cmath>

#include "compiler/derive/step_formulas.h"
#include "compiler/integrate/stepper.h"
#include "compiler/integrate/steppers/normal_generator.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

bool needs_noise_stages(const derive::Problem& problem) {
  ExprSet moving{problem.time};
  for (const Expr symbol : problem.symbols()) moving.insert(symbol);
  const std::vector<Expr> strengths = derive::values_of(jacobian(problem.equations(), problem.noises));
  return !dependents(strengths, moving).values().empty() && has_separate_noises(problem);
}

// Σ gₖ·wₖ, as a formula of y and of weights w, which the noises' own symbols stand for.
Formula noise_term(Run& run, int calls) {
  const derive::Problem& problem = run.problem;
  std::vector<Expr> sums(problem.variables.size(), problem.graph->constant(0));
  for (const auto& [row, noise, strength] : jacobian(problem.equations(), problem.noises))
    sums[row] = sums[row] + strength * problem.noises[noise];
  return {run.environment, sums, {{problem.symbols(), problem.noises}, calls}};
}

class StochasticRk final : public Stepper {
 public:
  explicit StochasticRk(const StepperContext& context)
      : run_(context.run),
        method_(run_.config.method),
        rhs_(context.rhs),
        noises_(run_.problem.noises.size()),
        noise_stages_(needs_noise_stages(run_.problem) ? method_.noise.c.size() : 1),
        normals_(run_, 2 * noises_),
        noise_term_(noise_term(run_, 4 * static_cast<int>(noise_stages_))) {}

  // A fixed step needs no slope to estimate its length from.
  Vec restart(Real /*t*/, const Vec& /*y*/) override {
    normals_.restart();
    return run_.zeros();
  }

  Trial attempt(Real /*t*/, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.proposed();
    const Real h = step.length, root = sqrt(h), one = run_.number(1);
    const std::vector<Vec> integrals = ito_integrals(request.number, root);
    const Vec roots = integrals[0].map([&](Int) { return root; });
    const Method::NoiseTableau& noise = method_.noise;

    std::vector<Vec> slopes, for_drift_stages, for_noise_stages, for_result;
    const auto stage = [&](const Weights& of_slopes, const Weights& of_noise, const std::vector<Vec>& terms) {
      const Vec drifted = combine(&y, h, of_slopes, slopes);
      return combine(&drifted, one, of_noise, terms);
    };
    for (size_t i = 0; i < std::max(method_.c.size(), noise_stages_); ++i) {
      if (i < method_.c.size())
        slopes.push_back(
            rhs_(step.at(method_.c[i]), stage(method_.a[i], noise.in_drift_stages[i], for_drift_stages)));
      if (i >= noise_stages_) continue;
      const Vec point = stage(noise.a[i], noise.in_noise_stages[i], for_noise_stages);
      const auto term = [&](const Vec& weights) {
        return noise_term_(step.at(noise.c[i]), {point, weights});
      };
      if (i + 1 < method_.c.size()) for_drift_stages.push_back(term(integrals[2]));
      if (i + 1 < noise_stages_) for_noise_stages.push_back(term(roots));
      for_result.push_back(
          term(noise_stages_ > 1 ? combine(nullptr, one, noise.weights[i], integrals) : integrals[0]));
    }

    // The increments are summed first, so that each variable is rounded once.
    const Vec kicks = combine(nullptr, one, Weights(noise_stages_, 1), for_result);
    const Vec increment = combine(&kicks, h, method_.b, slopes);
    const Vec next = y.map([&](Int i) { return y[i] + increment[i]; });
    return {.step = step, .y = next, .interpolant = [=] { return linear_dense_output(step, y, next); }};
  }

 private:
  // Iₖ, Iₖₖ/√h, Iₖ₀/h and Iₖₖₖ/h, from two standard normal numbers for each noise.
  std::vector<Vec> ito_integrals(Int step, Real root) {
    const Vec both = normals_.draw(step), u = both.slice(0, noises_), v = both.slice(noises_, noises_);
    return {u.map([&](Int k) { return root * u[k]; }),
            u.map([&](Int k) { return 0.5 * root * fma(u[k], u[k], -1); }),
            u.map([&](Int k) { return 0.5 * root * fma(1 / std::sqrt(3.0), v[k], u[k]); }),
            u.map([&](Int k) { return root * u[k] * fma(u[k] * u[k], 1.0 / 6, -0.5); })};
  }

  Run& run_;
  const Method& method_;
  const RightHandSide& rhs_;
  size_t noises_;
  size_t noise_stages_;
  NormalGenerator normals_;
  Formula noise_term_;
};

}  // namespace

std::unique_ptr<Stepper> make_stochastic_rk(const StepperContext& context) {
  return std::make_unique<StochasticRk>(context);
}

}  // namespace odec::integrate
