#include "compiler/integrate/steppers/implicit_system.h"

#include <algorithm>

namespace odec::integrate {
namespace {

// One list, so that the three share their subexpressions.
std::vector<Expr> linearisation_outputs(const derive::Problem& problem,
                                        const std::vector<symbolic::MatrixEntry>& entries) {
  std::vector<Expr> outputs(entries.size());
  std::ranges::transform(entries, outputs.begin(), &symbolic::MatrixEntry::value);
  const std::vector<Expr> f = problem.equations();
  const std::vector<Expr> by_time = differentiate(f, {{problem.time, problem.graph->constant(1)}});
  outputs.insert(outputs.end(), f.begin(), f.end());
  if (!std::ranges::all_of(by_time, [](Expr e) { return e.is(0); }))
    outputs.insert(outputs.end(), by_time.begin(), by_time.end());
  return outputs;
}

}  // namespace

ImplicitSystem::ImplicitSystem(const StepperContext& context, int calls)
    : ImplicitSystem(context, calls,
                     jacobian(context.run.problem.equations(), context.run.problem.symbols())) {}

ImplicitSystem::ImplicitSystem(const StepperContext& context, int calls,
                               const std::vector<symbolic::MatrixEntry>& entries)
    : tolerance_(context.tolerance),
      is_interpolated_(context.is_interpolated),
      differential_(context.run.problem.differential),
      entries_(entries.size()),
      plan_(context.run.problem.variables.size(), differential_, entries),
      f_(context.run.formula(context.run.problem.equations(), calls + 2)),
      linearisation_(context.run.formula(linearisation_outputs(context.run.problem, entries), 1)) {}

ImplicitSystem::Linearisation ImplicitSystem::linearise(Real t, const Vec& y) const {
  const Vec all = linearisation_(t, y);
  const size_t size = plan_.size;
  return {all, all.slice(entries_, size),
          all.size() > entries_ + size ? std::optional(all.slice(entries_ + size, size)) : std::nullopt};
}

Vec ImplicitSystem::add_mass_times(const Vec& base, Real scale, std::span<const double> weights,
                                   std::span<const Vec> terms) const {
  Vec sum = combine(&base, scale, weights, terms);
  if (differential_ == plan_.size) return sum;
  return sum.map([&](Int i) { return select(is_differential(i), sum[i], base[i]); });
}

void ImplicitSystem::measure_error(Trial& trial, const Vec& y,
                                   const std::function<Vec(const Vec&)>& solve) const {
  const Vec weights = tolerance_.weights(y, trial.y);
  Var<Real> size(mean_square(trial.error, weights));
  if_(is_interpolated_, [&] {
    const DenseOutput dense = trial.interpolant();
    const Real half = real_like(dense.length, 0.5);
    const Vec defect = add_mass_times(f(trial.step.at(0.5), dense.at(half)), -reciprocal(dense.length),
                                      std::array{1.0}, std::array{dense.derivative().at(half)});
    const Real between = mean_square(solve(defect), weights);
    size = select(between > size, between, size);  // a NaN in `size` stays
  });
  trial.error_size = size;
}

}  // namespace odec::integrate
