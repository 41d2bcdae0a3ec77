// A Gauss rule on the dense outputs of the solution and of the costates.
//
// With m nodes and the two ends, the probes' highest divided difference is about z^(m+1)/(m+1)! of their
// size, for an integrand that changes like exp(z·θ); and the rule then errs by
// z^(2m)·(m!)⁴/((2m + 1)·((2m)!)³) of it.
#include <cmath>
#include <numbers>

#include "compiler/integrate/reverse/gradient_quadrature.h"
#include "compiler/integrate/reverse/quadrature_sums.h"
#include "compiler/numerics/vec_stack.h"
#include "compiler/symbolic/facts.h"

namespace odec::integrate {
namespace {

// The estimate lets a part of about 5e-4 of an integrand's scale go unresolved. So that scale includes no
// more than this share of what has been integrated so far.
constexpr double share_of_total = 1e-3;

// A multistep method's steps are far shorter than the rule needs, and cheaper than its estimate. Polynomials
// of the variables that it follows cannot change their pace at once, so after an estimate below this, so many
// steps of up to twice the length go without one.
constexpr double negligible_error = 1e-6;
constexpr int paused_steps = 8;

bool has_polynomial_integrands(const derive::Problem& problem, const std::vector<Expr>& states) {
  constexpr int highest_degree = 4;
  symbolic::Facts facts(states);
  facts.add_variable(problem.time, symbolic::Facts::not_polynomial);
  return facts.degree(problem.adjoint->integrands) <= highest_degree;
}

// The roots of the Legendre polynomial, by Newton's method on its recurrence.
QuadratureRule gauss_rule(int count) {
  constexpr int iterations = 8;
  QuadratureRule rule;
  for (int i = 0; i < count; ++i) {
    double x = -std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5)), slope = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const double value = std::legendre(count, x);
      slope = count * (x * value - std::legendre(count - 1, x)) / (x * x - 1);
      x -= value / slope;
    }
    rule.nodes.push_back((x + 1) / 2);
    rule.weights.push_back(1 / ((1 - x * x) * slope * slope));
  }
  return rule;
}

// A multistep method's steps are so short that a rule of lower order will do.
int count_nodes(const Method& method) { return method.family == Family::bdf ? 2 : method.order / 2 + 1; }

class GaussQuadrature final : public GradientQuadrature {
 public:
  GaussQuadrature(Run& run, const std::vector<Expr>& states)
      : run_(run),
        adjoint_(*run.problem.adjoint),
        rule_(gauss_rule(count_nodes(run.config.method))),
        points_(rule_.nodes),
        by_products_(run.formula(adjoint_.factored.by_products, 1)),
        sums_(run, rule_),
        totals_(run.builder, run.config.real, adjoint_.probes.size()),
        may_pause_(run.config.method.family == Family::bdf && has_polynomial_integrands(run.problem, states)),
        pause_(run.integer(0)),
        probed_length_(run.number(0)) {
    points_.insert(points_.end(), {0, 1});
  }

  void start() override { totals_.fill(run_.number(0)); }
  void restart() override { pause_ = 0; }

  Estimate estimate(const Trial& trial, Real objective_scale) override {
    const DenseOutput costates = trial.interpolant();
    pause_ = pause_ - 1;
    const Bool estimates =
        may_pause_ ? pause_ < 0 || costates.length > 2 * probed_length_ : boolean(run_.builder, true);
    const VecStack samples(run_.builder, run_.config.real, adjoint_.factored.by_products.size(),
                           points_.size());
    const ConstantTable<Real> theta_of(run_.builder, run_.config.real, points_);
    for_(run_.builder, points_.size(), [&](Int k) {
      if_(estimates || k < rule_.nodes.size(),
          [&] { samples.set(k, by_products_(costates.time_at(theta_of[k]), costates.at(theta_of[k]))); });
    });

    const VecVar sizes(run_.builder, run_.config.real, adjoint_.probes.size());
    sizes.fill(run_.number(0));
    Var<Real> error_size(run_.number(negligible_error));
    if_(estimates, [&] {
      error_size = probe(samples, costates.length, objective_scale, sizes);
      pause_ = select(error_size < negligible_error, run_.integer(paused_steps), 0);
      probed_length_ = costates.length;
    });
    return {
        error_size, 2 * static_cast<int>(rule_.nodes.size()),
        [=, this, step = trial.step](const VecVar& gradient) {
          std::vector<Vec> factors;
          for (size_t node = 0; node < rule_.nodes.size(); ++node)
            factors.push_back(samples[run_.integer(node)].view(0, adjoint_.factored.symbols.size()));
          sums_.add_to(gradient, step, factors);
          totals_.set(sizes.get().map([&](Int i) { return totals_.elements()[i] + sizes.elements()[i]; }));
        }};
  }

 private:
  // Sets the sizes of the probes' integrals, and returns that of the error.
  Real probe(const VecStack& samples, Real length, Real objective_scale, const VecVar& sizes) const {
    const auto m = static_cast<double>(rule_.nodes.size());
    std::vector<double> weights;
    std::vector<Vec> probes;
    for (const double point : points_) {
      double& weight = weights.emplace_back(std::tgamma(m + 2));
      for (const double other : points_) weight /= other == point ? 1 : point - other;
      probes.push_back(samples[run_.integer(probes.size())].view(adjoint_.factored.symbols.size(),
                                                                 adjoint_.probes.size()));
      sizes.set(
          sizes.get().map([&](Int i) { return max(length * abs(probes.back()[i]), sizes.elements()[i]); }));
    }
    const Vec differences = combine(nullptr, length, weights, probes);

    const Real power_of_z = largest_of(sizes.get().map([&](Int i) {
      const Real scale = fma(share_of_total, totals_.elements()[i],
                             fma(share_of_objective, objective_scale, sizes.elements()[i]));
      return abs(differences[i]) * estimate_reciprocal(scale);
    }));
    const double log_constant =
        std::log2(std::pow(std::tgamma(m + 1), 4) / ((2 * m + 1) * std::pow(std::tgamma(2 * m + 1), 3)));
    const Real log_error = fma(2 * m / (m + 1), estimate_log2(power_of_z),
                               log_constant - estimate_log2(run_.arguments[&SolveArguments::rtol]));
    return run_.to_working(estimate_exp2(2 * log_error));
  }

  Run& run_;
  const derive::Adjoint& adjoint_;
  QuadratureRule rule_;
  std::vector<double> points_;  // its nodes, and then the ends
  Formula by_products_;
  QuadratureSums sums_;
  VecVar totals_;  // of the probes' sizes so far
  bool may_pause_;
  Var<Int> pause_;  // how many more steps go without an estimate
  Var<Real> probed_length_;
};

}  // namespace

std::unique_ptr<GradientQuadrature> make_gauss_quadrature(Run& run, const std::vector<Expr>& states) {
  return std::make_unique<GaussQuadrature>(run, states);
}

}  // namespace odec::integrate
