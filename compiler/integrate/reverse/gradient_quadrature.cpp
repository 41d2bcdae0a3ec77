#include "compiler/integrate/reverse/gradient_quadrature.h"

#include <cmath>
#include <numbers>

#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// The estimate lets a part of about 5e-4 of an integrand's scale go unresolved. So that scale includes no
// more than these shares of what has been integrated so far, and of the objective's scale.
constexpr double share_of_total = 1e-3, share_of_objective = 1e-6;

// The roots of the Legendre polynomial, by Newton's method on its recurrence.
GradientQuadrature::Rule gauss_rule(int count) {
  constexpr int iterations = 8;
  GradientQuadrature::Rule rule;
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

std::vector<Expr> new_symbols(const std::vector<Expr>& like) {
  std::vector<Expr> symbols;
  for (const Expr symbol : like) symbols.push_back(symbol.graph().symbol(symbol.name()));
  return symbols;
}

// Of the step's length, and at each node the state and the costates times the node's share of that length.
Formula sum_over_nodes(Run& run, const std::vector<Expr>& states, const GradientQuadrature::Rule& rule) {
  const derive::Adjoint& adjoint = *run.problem.adjoint;
  const std::vector<Expr> costates = run.problem.symbols();
  const Expr length = run.problem.graph->symbol("length");
  std::vector<std::vector<Expr>> arguments{{length}};
  std::vector<Expr> sums(adjoint.integrands.size(), run.problem.graph->constant(0));
  for (size_t node = 0; node < rule.nodes.size(); ++node) {
    ExprMap<Expr> at_node{{run.problem.time, run.problem.time + rule.nodes[node] * length},
                          {adjoint.is_recording, rule.weights[node] * length * adjoint.is_recording}};
    for (const std::vector<Expr>* symbols : {&states, &costates}) {
      const std::vector<Expr>& own = arguments.emplace_back(new_symbols(*symbols));
      for (size_t i = 0; i < own.size(); ++i) at_node[(*symbols)[i]] = own[i];
    }
    const std::vector<Expr> terms = substitute(adjoint.integrands, at_node);
    for (size_t j = 0; j < sums.size(); ++j) sums[j] = sums[j] + terms[j];
  }
  return {run.environment, sums, {std::move(arguments)}};
}

}  // namespace

GradientQuadrature::GradientQuadrature(Run& run, const std::vector<Expr>& states)
    : run_(run),
      rule_(gauss_rule(run.config.method.order / 2 + 1)),
      probes_(run.environment, run.problem.adjoint->probes, {{states, run.problem.symbols()}}),
      sum_(sum_over_nodes(run, states, rule_)),
      totals_(run.builder, run.config.real, run.problem.adjoint->probes.size()) {}

GradientQuadrature::Estimate GradientQuadrature::estimate(const DenseOutput& costates,
                                                          const Solution& solution,
                                                          Real objective_scale) const {
  std::vector<double> points = rule_.nodes, factors;
  points.insert(points.end(), {0, 1});
  const auto m = static_cast<double>(rule_.nodes.size());
  for (const double point : points) {
    double& factor = factors.emplace_back(std::tgamma(m + 2));
    for (const double other : points) factor /= other == point ? 1 : point - other;
  }
  const ConstantTable<Real> theta_of(run_.builder, run_.config.real, points),
      factor_of(run_.builder, run_.config.real, factors);
  const VecVar differences(totals_.get()), sizes(totals_.get());
  differences.fill(run_.number(0));
  sizes.fill(run_.number(0));
  for_(run_.builder, points.size(), [&](Int k) {
    const Real time = costates.time_at(theta_of[k]);
    const Vec values = probes_(time, {solution(time), costates.at(theta_of[k])});
    differences.set(
        values.map([&](Int i) { return fma(factor_of[k], values[i], differences.elements()[i]); }));
    sizes.set(values.map([&](Int i) { return max(costates.length * abs(values[i]), sizes.elements()[i]); }));
  });

  const Real power_of_z = largest_of(sizes.get().map([&](Int i) {
    const Real scale = fma(share_of_total, totals_.elements()[i],
                           fma(share_of_objective, objective_scale, sizes.elements()[i]));
    return costates.length * abs(differences.elements()[i]) * estimate_reciprocal(scale);
  }));
  const double log_constant =
      std::log2(std::pow(std::tgamma(m + 1), 4) / ((2 * m + 1) * std::pow(std::tgamma(2 * m + 1), 3)));
  const Real log_error = fma(2 * m / (m + 1), estimate_log2(power_of_z),
                             log_constant - estimate_log2(run_.arguments[&SolveArguments::rtol]));
  return {run_.to_working(estimate_exp2(2 * log_error)), sizes.get()};
}

void GradientQuadrature::accumulate(const DenseOutput& costates, const Solution& solution,
                                    const Estimate& estimate, const VecVar& gradient) const {
  std::vector<Vec> arguments{Vec(run_.builder, run_.config.real, {costates.length})};
  for (size_t node = 0; node < rule_.nodes.size(); ++node) {
    const Real theta = run_.number(rule_.nodes[node]), share = rule_.weights[node] * costates.length;
    const Vec values = costates.at(theta);
    arguments.push_back(solution(costates.time_at(theta)));
    arguments.push_back(values.map([&](Int i) { return share * values[i]; }));
  }
  const Vec sums = sum_(costates.start, arguments);
  each(run_.builder, sums.size(),
       [&](Int j) { gradient.elements().set(j, gradient.elements()[j] + sums[j]); });
  totals_.set(estimate.sizes.map([&](Int i) { return totals_.elements()[i] + estimate.sizes[i]; }));
}

}  // namespace odec::integrate
