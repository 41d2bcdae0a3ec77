#include "compiler/integrate/control/tolerance.h"

#include <algorithm>
#include <cmath>

#include "compiler/derive/scales.h"
#include "compiler/symbolic/bounds.h"

namespace odec::integrate {
namespace {

// Of rtol times the largest magnitude: how far a variable can decay and keep its relative accuracy.
constexpr double followed_range = 1e-6;
// How much further each kind of derive::Vanishing is followed. A decade of decay takes up to ten steps.
constexpr double depth_of_kind[] = {1, 1e-12, 1e-54};
// Where a variable that starts at 0 begins to count. Without a bound, growth like t^8 would need ever smaller
// steps.
constexpr double smallest_scale = 1e-30;

double smallest_atol(Type type) { return type == Type::f32 ? 1e-37 : 1e-300; }

std::vector<double> depths_of(const derive::Problem& problem) {
  std::vector<double> depths;
  for (const derive::Vanishing kind : classify_vanishing(problem))
    depths.push_back(depth_of_kind[static_cast<int>(kind)]);
  return depths;
}

// Of the variables and of their scales. A variable that is known to start away from 0 has a scale of its own,
// and needs none; the noise of an algebraic one is not bounded by its residual's.
Formula terms_of_rates(Run& run) {
  const derive::Problem& problem = run.problem;
  std::vector<Expr> scales, terms;
  ExprMap<Expr> scale_of;
  for (const Expr symbol : problem.symbols())
    scale_of[symbol] = scales.emplace_back(problem.graph->symbol("scale"));
  for (const derive::Variable& variable : std::span(problem.variables).first(problem.differential))
    terms.push_back(variable.initial.constant().value_or(0) != 0 ? problem.graph->constant(0)
                                                                 : variable.equation);
  terms = size_of_terms(terms, std::move(scale_of));
  terms.resize(problem.variables.size(), problem.graph->constant(INFINITY));
  return {run.environment, terms, {.arguments = {problem.symbols(), scales}, .is_rare = true}};
}

}  // namespace

Tolerance::Tolerance(Run& run)
    : run_(run),
      rtol_(max(run.to_working(run.arguments[&SolveArguments::rtol]), epsilon(run.config.real))),
      half_rtol_(0.5 * rtol_),
      shared_atol_(max(run.to_working(run.arguments[&SolveArguments::atol]), smallest_atol(run.config.real))),
      share_(max(followed_range * rtol_, epsilon(run.config.real) / 16)),
      periods_(find_periods(run.problem)) {
  if (!run.config.has(Feature::state_atol)) return;
  own_atol_ = run.new_vector();
  depths_.emplace(run.builder, run.config.real, depths_of(run.problem));
  // Only adaptive methods reject steps. The rates of others may hold noises, which have no value.
  if (run.config.method.is_adaptive()) terms_.emplace(terms_of_rates(run));
}

void Tolerance::start(const Vec& y) {
  if (!own_atol_) return;
  std::vector<int> places(y.size());
  std::ranges::transform(run_.problem.variables, places.begin(), &derive::Variable::declared);
  const ConstantTable<Int> declared(run_.builder, Type::i32, places);
  const Pointer<Real> given = run_.arguments.pointer<Real>(&SolveArguments::state_atol, Type::f64);
  const double smallest = smallest_atol(y.type());
  own_atol_->set(y.map([&](Int i) {
    const Real own = select(declared[i] < 0, NAN, run_.to_working(given[max(declared[i], 0)]));
    const Real followed = select(y[i] == 0, smallest_scale, max(share(i) * abs(y[i]), smallest));
    return select(own == own, -max(own, smallest), followed);  // NOLINT(misc-redundant-expression): not NaN
  }));
}

void Tolerance::follow(const Vec& y) {
  if (!own_atol_) return;
  const Vec old = own_atol_->get();
  own_atol_->set(y.map([&](Int i) {
    const Real wanted = share(i) * abs(y[i]);
    return select(old[i] > 0 && wanted > old[i], wanted, old[i]);
  }));
}

// A kink's error also falls slowly, and the other variables may be in quite other units. So the excuse is no
// more than what rounding could add up to over the run: by the terms of the variable's own rate, or by its
// error in a step that is too short to have any other.
void Tolerance::raise_atol_to_noise(const Vec& y, const Vec& error, Real length) {
  if (!terms_) return;
  const Real span = run_.to_working(run_.clock.end() - run_.clock.start()),
             elapsed = run_.to_working(run_.t() - run_.clock.start());
  const Bool is_short = length <= std::sqrt(epsilon(y.type())) * select(elapsed > 0, elapsed, span);
  // Right after a restart, the clock resolves any step.
  const Bool is_unresolved = length <= run_.to_working(min(run_.clock.finest_step(), run_.clock.elapsed()));
  const Real largest = largest_magnitude(y);
  const Real most = 16 * epsilon(y.type()) * largest, per_term = 8 * epsilon(y.type()) * span;
  const Real per_error = select(is_short, span * estimate_reciprocal(length), 0),
             per_atol = estimate_reciprocal(share_);
  const Vec old = own_atol_->get();
  const Vec scales = y.map([&](Int i) {
    return select(i < run_.problem.differential, max(abs(y[i]), old[i] * per_atol), largest);
  });
  const Vec terms = (*terms_)(run_.t(), {y, scales});
  own_atol_->set(y.map([&](Int i) {
    const Real size = abs(error[i]), noise = min(max(per_term * terms[i], per_error * size), most);
    const Real excused =
        max(select(size <= noise, noise, 0), select(is_unresolved && is_finite(size), 64 * size, 0));
    return select(old[i] > 0 && old[i] < size && size > 1e-3 * abs(y[i]), max(excused, old[i]), old[i]);
  }));
}

// An angle is not held to less than its own rounding.
Real Tolerance::counted_size(Int i, Real twice_size) const {
  const bool is_angle = i.constant()
                            ? std::isfinite(periods_[*i.constant()])
                            : std::ranges::any_of(periods_, [](double p) { return std::isfinite(p); });
  if (!is_angle) return twice_size;
  const Real period = ConstantTable<Real>(run_.builder, twice_size.type(), periods_)[i];
  const Real rounding = 4 * epsilon(twice_size.type()) * estimate_reciprocal(rtol_);
  return min(twice_size, fma(rounding, twice_size, 2 * period));
}

Vec Tolerance::weights(const Vec& from, const Vec& to) const {
  return from.map([&](Int i) {
    return estimate_reciprocal(fma(half_rtol_, counted_size(i, abs(from[i]) + abs(to[i])), atol(i)));
  });
}

Vec Tolerance::initial_weights(const Vec& y) const {
  const Vec all = weights(y, y);
  return y.map([&](Int i) { return select(y[i] == 0 && atol(i) <= smallest_scale, 0, all[i]); });
}

}  // namespace odec::integrate
