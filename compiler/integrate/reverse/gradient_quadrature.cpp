#include "compiler/integrate/reverse/gradient_quadrature.h"

#include <cmath>
#include <numbers>

#include "compiler/symbolic/facts.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

// The estimate lets a part of about 5e-4 of an integrand's scale go unresolved. So that scale includes no
// more than these shares of what has been integrated so far, and of the objective's scale.
constexpr double share_of_total = 1e-3, share_of_objective = 1e-6;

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
  for (const std::vector<Expr>& symbols : arguments) variables.append_range(symbols);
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
      points_(rule_.nodes),
      probes_(run.environment, run.problem.adjoint->probes, {{states, run.problem.symbols()}}),
      sums_(sums_over_nodes(run, states, rule_)),
      totals_(run.builder, run.config.real, run.problem.adjoint->probes.size()),
      may_pause_(run.config.method.family == Family::bdf && has_polynomial_integrands(run.problem, states)),
      pause_(run.integer(0)),
      probed_length_(run.number(0)) {
  points_.insert(points_.end(), {0, 1});
}

GradientQuadrature::Estimate GradientQuadrature::estimate(const DenseOutput& costates,
                                                          const Solution& solution, Real objective_scale) {
  const size_t size = run_.problem.variables.size();
  Estimate estimate{.sizes = VecVar(totals_.get()),
                    .states = {run_.builder, run_.config.real, size, points_.size()},
                    .costates = {run_.builder, run_.config.real, size, points_.size()}};
  estimate.sizes.fill(run_.number(0));
  std::vector<Real> own, of_solution;
  for (const double point : points_) {
    own.push_back(run_.number(point));
    of_solution.push_back(solution.theta_at(costates.time_at(own.back())));
  }
  tabulate(solution.dense, of_solution, estimate.states);
  tabulate(costates, own, estimate.costates);

  Var<Real> error_size(run_.number(negligible_error));
  pause_ = pause_ - 1;
  if_(may_pause_ ? pause_ < 0 || costates.length > 2 * probed_length_ : boolean(run_.builder, true), [&] {
    error_size = probe(costates, estimate, objective_scale);
    pause_ = select(error_size < negligible_error, run_.integer(paused_steps), 0);
    probed_length_ = costates.length;
  });
  estimate.error_size = error_size;
  return estimate;
}

Real GradientQuadrature::probe(const DenseOutput& step, const Estimate& values, Real objective_scale) const {
  std::vector<double> factors;
  const auto m = static_cast<double>(rule_.nodes.size());
  for (const double point : points_) {
    double& factor = factors.emplace_back(std::tgamma(m + 2));
    for (const double other : points_) factor /= other == point ? 1 : point - other;
  }
  const ConstantTable<Real> theta_of(run_.builder, run_.config.real, points_),
      factor_of(run_.builder, run_.config.real, factors);
  const VecVar& sizes = values.sizes;
  const VecVar differences(sizes.get());
  for_(run_.builder, points_.size(), [&](Int k) {
    const Vec here = probes_(step.time_at(theta_of[k]), {values.states[k], values.costates[k]});
    differences.set(here.map([&](Int i) { return fma(factor_of[k], here[i], differences.elements()[i]); }));
    sizes.set(here.map([&](Int i) { return max(step.length * abs(here[i]), sizes.elements()[i]); }));
  });

  const Real power_of_z = largest_of(sizes.get().map([&](Int i) {
    const Real scale = fma(share_of_total, totals_.elements()[i],
                           fma(share_of_objective, objective_scale, sizes.elements()[i]));
    return step.length * abs(differences.elements()[i]) * estimate_reciprocal(scale);
  }));
  const double log_constant =
      std::log2(std::pow(std::tgamma(m + 1), 4) / ((2 * m + 1) * std::pow(std::tgamma(2 * m + 1), 3)));
  const Real log_error = fma(2 * m / (m + 1), estimate_log2(power_of_z),
                             log_constant - estimate_log2(run_.arguments[&SolveArguments::rtol]));
  return run_.to_working(estimate_exp2(2 * log_error));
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
  const Vec sizes = estimate.sizes.get();
  totals_.set(sizes.map([&](Int i) { return totals_.elements()[i] + sizes[i]; }));
}

}  // namespace odec::integrate
