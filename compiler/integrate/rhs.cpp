#include "compiler/integrate/rhs.h"

#include <algorithm>

#include "compiler/derive/step_formulas.h"

namespace odec::integrate {
namespace {

// In how many places a kernel evaluates f, which decides whether it is inlined: the stages, the restart and
// the checks. The other families have it within a larger formula.
int evaluation_sites(const Method& method, const Layout& layout) {
  const int stages = layout.rolls_stages ? 2 : std::ssize(method.c);
  switch (method.family) {
    case Family::explicit_rk:
    case Family::rosenbrock: return stages + 1;
    case Family::dirk: return stages + (method.a.front().front() == 0 ? 1 : 2);
    case Family::collocation: return stages + 4;
    case Family::bdf: return 2;
    case Family::stochastic_rk: return 2 * stages;
    default: return 0;
  }
}

}  // namespace

RightHandSide::RightHandSide(Run& run, std::span<const Expr> by_products)
    : run_(run), size_(run.problem.variables.size()), by_products_(by_products.size()) {
  const Method& method = run.config.method;
  const bool is_unrolled = !run.builder.layout().is_rolled(size_);
  if (is_unrolled) find_second_order_equations();
  const bool has_factors = is_unrolled && method.family == Family::explicit_rk && !method.is_adaptive() &&
                           positions_.empty() && !run.builder.layout().rolls_stages;
  if (const int sites = evaluation_sites(method, run.builder.layout()); sites > 0) {
    std::vector<Expr> outputs = has_factors ? split_off_factors() : drift_of(run.problem);
    outputs.append_range(by_products);
    f_.emplace(run.formula(outputs, sites));
  }
  if (method.is_implicit()) prepare_linearisation();
}

void RightHandSide::find_second_order_equations() {
  const auto velocity_of = [&](size_t i) {
    return run_.problem.index_of(run_.problem.variables[i].equation);
  };
  for (size_t i = 0; i < size_; ++i) {
    const size_t velocity = velocity_of(i);
    if (velocity == size_ || velocity_of(velocity) < size_) continue;
    positions_.push_back(i);
    velocities_.push_back(velocity);
  }
}

std::vector<Expr> RightHandSide::split_off_factors() {
  std::vector<Expr> rates = run_.problem.equations();
  for (Expr& rate : rates) {
    const bool has_factor = rate.op() == Op::multiply && rate[0].constant();
    factors_.push_back(has_factor ? *rate[0].constant() : 1);
    if (has_factor) rate = rate[1];
  }
  return rates;
}

// One formula gives the Jacobian, f and ∂f/∂t, so that they share their subexpressions.
void RightHandSide::prepare_linearisation() {
  const derive::Problem& problem = run_.problem;
  const std::vector<Expr> f = problem.equations();
  std::vector<Expr> outputs = matrix_.emplace(run_).setup_values();
  entries_ = outputs.size();
  // The order of the outputs is that of the code. Where stages are a loop, most evaluate f alone.
  outputs.insert(run_.builder.layout().rolls_stages ? outputs.begin() : outputs.end(), f.begin(), f.end());
  const std::vector<Expr> by_time = differentiate(f, {{problem.time, problem.graph->constant(1)}});
  if (!std::ranges::all_of(by_time, [](Expr e) { return e.is(0); })) outputs.append_range(by_time);
  linearisation_.emplace(run_.formula(outputs, 1));
}

const Formula& RightHandSide::followed_by_product() const {
  if (f_and_product_) return *f_and_product_;
  const derive::Problem& problem = run_.problem;
  const auto [direction, product] = jacobian_times_vector(problem);
  return f_and_product_.emplace(
      followed_by(product, {.arguments = {problem.symbols(), direction}, .is_rare = true}));
}

Formula RightHandSide::followed_by(std::span<const Expr> more, Formula::Signature signature) const {
  std::vector<Expr> outputs = run_.problem.equations();
  outputs.append_range(more);
  return {run_.environment, outputs, std::move(signature)};
}

RightHandSide::Evaluation RightHandSide::evaluate(Real t, const Vec& y) const {
  const Vec all = (*f_)(t, y);
  return {all.view(0, size_), all.view(size_, by_products_)};
}

Vec RightHandSide::scaled(const Vec& slope) const {
  return factors_.empty() ? slope : slope.map([&](Int i) { return factors_[*i.constant()] * slope[i]; });
}

Bool RightHandSide::is_differential(Int i) const {
  return run_.problem.has_constraints() ? i < run_.problem.differential : boolean(run_.builder, true);
}

Vec RightHandSide::add_mass_times(const Vec& base, Real scale, std::span<const double> weights,
                                  std::span<const Vec> terms) const {
  Vec sum = combine(&base, scale, weights, terms);
  if (!run_.problem.has_constraints()) return sum;
  return sum.map([&](Int i) { return select(is_differential(i), sum[i], base[i]); });
}

RightHandSide::Linearisation RightHandSide::linearise(Real t, const Vec& y) const {
  const Vec all = (*linearisation_)(t, y);
  const bool is_f_first = run_.builder.layout().rolls_stages;
  return {is_f_first ? all.slice(size_, entries_) : all, all.slice(is_f_first ? 0 : entries_, size_),
          all.size() > entries_ + size_ ? std::optional(all.slice(entries_ + size_, size_)) : std::nullopt};
}

}  // namespace odec::integrate
