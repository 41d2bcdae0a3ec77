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
std::deque<Formula> sums_over_nodes(Run& run, const std::vector<Expr>& states,
                                    const GradientQuadrature::Rule& rule) {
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

  // Straight-line code keeps all results of a formula until its end, so it gets a few at a time. What they
  // share is still recorded once.
  constexpr size_t names_at_once = 16;
  std::vector<Expr> variables;
  for (const std::vector<Expr>& symbols : arguments)
    variables.insert(variables.end(), symbols.begin(), symbols.end());
  const Layout& layout = run.builder.layout();
  const bool is_straight = !layout.is_rolled(costates.size()) &&
                           evaluation_cost(sums, variables, run.problem.time).operations + sums.size() <=
                               layout.most_straight_operations;
  const size_t part = is_straight ? names_at_once : sums.size();
  std::deque<Formula> formulas;
  for (size_t first = 0; first < sums.size(); first += part)
    formulas.emplace_back(run.environment,
                          std::span(sums).subspan(first, std::min(part, sums.size() - first)),
                          Formula::Signature{arguments});
  return formulas;
}

// A variable at a time, so that its coefficients are read once.
void tabulate(const DenseOutput& dense, std::span<const Real> thetas, const VecStack& values) {
  const Vec& first = dense.coefficients.front();
  each(first.builder(), first.size(), [&](Int i) {
    DenseOutput one;
    for (const Vec& coefficient : dense.coefficients)
      one.coefficients.emplace_back(first.builder(), first.type(), std::vector{coefficient[i]});
    for (size_t k = 0; k < thetas.size(); ++k) values.set(int32(first.builder(), k), i, one.at(thetas[k])[0]);
  });
}

}  // namespace

GradientQuadrature::GradientQuadrature(Run& run, const std::vector<Expr>& states)
    : run_(run),
      rule_(gauss_rule(run.config.method.order / 2 + 1)),
      probes_(run.environment, run.problem.adjoint->probes, {{states, run.problem.symbols()}}),
      sums_(sums_over_nodes(run, states, rule_)),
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
  const size_t size = run_.problem.variables.size();
  const VecStack states_at(run_.builder, run_.config.real, size, points.size()),
      costates_at(run_.builder, run_.config.real, size, points.size());
  std::vector<Real> own, of_solution;
  for (const double point : points) {
    own.push_back(run_.number(point));
    of_solution.push_back(solution.theta_at(costates.time_at(own.back())));
  }
  tabulate(solution.dense, of_solution, states_at);
  tabulate(costates, own, costates_at);
  for_(run_.builder, points.size(), [&](Int k) {
    const Vec values = probes_(costates.time_at(theta_of[k]), {states_at[k], costates_at[k]});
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
  return {run_.to_working(estimate_exp2(2 * log_error)), sizes.get(), states_at, costates_at};
}

void GradientQuadrature::accumulate(const TimeStep& step, const Estimate& estimate,
                                    const VecVar& gradient) const {
  std::vector<Vec> arguments{Vec(run_.builder, run_.config.real, {step.length})};
  for (size_t node = 0; node < rule_.nodes.size(); ++node) {
    const Real share = rule_.weights[node] * step.length;
    const Vec costates = estimate.costates[run_.integer(node)];
    arguments.push_back(estimate.states[run_.integer(node)]);
    arguments.push_back(costates.map([&](Int i) { return share * costates[i]; }));
  }
  size_t first = 0;
  for (const Formula& formula : sums_) {
    const Vec sums = formula(step.start, arguments);
    each(run_.builder, sums.size(),
         [&](Int j) { gradient.elements().set(j + first, gradient.elements()[j + first] + sums[j]); });
    first += sums.size();
  }
  totals_.set(estimate.sizes.map([&](Int i) { return totals_.elements()[i] + estimate.sizes[i]; }));
}

}  // namespace odec::integrate
