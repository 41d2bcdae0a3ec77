#include "compiler/integrate/control/tolerance.h"

#include <algorithm>
#include <cmath>

#include "compiler/derive/angles.h"
#include "compiler/numerics/random.h"
#include "compiler/symbolic/bounds.h"

namespace odec::integrate {
namespace {

// Of rtol times the largest magnitude: how far a variable can decay and keep its relative accuracy.
constexpr double followed_range = 1e-6;
// How much further a repeated run follows it. A decade of decay takes up to ten steps, so only a run that is
// repeated again goes on to the smallest numbers.
constexpr double deeper_range = 1e-54;
// Where a variable that starts at 0 begins to count. Without a bound, growth like t^8 would need ever smaller
// steps.
constexpr double smallest_scale = 1e-30;

// Noise is random, so what it can add up to over a run has room.
constexpr double roundings_of_run = 8;

double smallest_atol(Type type) { return type == Type::f32 ? 1e-37 : 1e-300; }

// Of the variables and of their scales. A variable that is known to start away from 0 has a scale of its own,
// and needs none; the noise of an algebraic one is not bounded by its residual's.
Formula terms_of_rates(Run& run) {
  const derive::Problem& problem = run.problem;
  std::vector<Expr> scales, terms;
  ExprMap<Expr> scale_of;
  for (const Expr symbol : problem.symbols())
    scale_of[symbol] = scales.emplace_back(problem.graph->symbol("scale"));
  for (const derive::Variable& variable : std::span(problem.variables).first(problem.differential))
    terms.push_back(variable.initial.constant().value_or(0) != 0 &&
                            run.config.leg.role != Leg::Role::after_warmup
                        ? problem.graph->constant(0)
                        : variable.equation);
  terms = size_of_terms(terms, std::move(scale_of));
  terms.resize(problem.variables.size(), problem.graph->constant(INFINITY));
  return {run.environment, terms, {.arguments = {problem.symbols(), scales}, .is_rare = true}};
}

}  // namespace

Tolerance::Tolerance(Run& run, const RightHandSide& rhs)
    : run_(run),
      rtol_(max(run.to_working(run.config.leg.share_of_rtol * run.arguments[&SolveArguments::rtol]),
                epsilon(run.config.real))),
      half_rtol_(0.5 * rtol_),
      shared_atol_(max(run.to_working(run.arguments[&SolveArguments::atol]), smallest_atol(run.config.real))),
      first_share_(max(followed_range * rtol_, epsilon(run.config.real) / 16)),
      share_(first_share_),
      periods_(find_periods(run.problem)) {
  if (!run.config.has(Feature::state_atol)) return;
  own_atol_ = run.new_vector();
  floors_ = run.new_vector();
  // Only adaptive methods reject steps. The rates of others may hold noises, which have no value.
  if (!run.config.method.is_adaptive()) return;
  terms_.emplace(terms_of_rates(run));
  rates_and_product_ = &rhs.followed_by_product();
  if (!run.problem.perturbations.empty() && !run.problem.adjoint) probe_.emplace(run, rhs);
  if (RoundedZeros::can_occur(run)) rounded_zeros_.emplace(run, rhs);
}

Real Tolerance::at_full_scale(Int i) const { return atol(i) * (1 / followed_range); }
Bool Tolerance::has_scale(Int i) const { return followed_atol(i) != floors_->elements()[i]; }
Bool Tolerance::can_deepen() const { return share_ > 0; }

void Tolerance::load(Bool repeats) { share_ = select(repeats, share_, first_share_); }

void Tolerance::deepen() {
  const Real factor = select(is_deep(), 0, run_.number(deeper_range));
  floors_->set(own_atol_->get().map(
      [&](Int i) { return select(has_scale(i) && !is_deep(), -followed_atol(i), floors_->elements()[i]); }));
  share_ = factor * share_;
  own_atol_->set(
      own_atol_->get().map([&](Int i) { return select(has_scale(i), factor * atol(i), atol(i)); }));
}

// A deep run knows each variable's scale from the time before.
void Tolerance::start(const Vec& y) {
  if (!own_atol_) return;
  if (probe_) probe_->start();
  if (rounded_zeros_) rounded_zeros_->start(y);
  std::vector<int> places(y.size());
  std::ranges::transform(run_.problem.variables, places.begin(), &derive::Variable::declared);
  const ConstantTable<Int> declared(run_.builder, Type::i32, places);
  const Pointer<Real> given = run_.arguments.pointer<Real>(&SolveArguments::state_atol, Type::f64);
  const double smallest = smallest_atol(y.type());
  if_(!is_deep(), [&] { floors_->fill(run_.number(smallest_scale)); });
  own_atol_->set(y.map([&](Int i) {
    const Real own = select(declared[i] < 0, NAN, run_.to_working(given[max(declared[i], 0)]));
    const Real first = select(y[i] == 0, smallest_scale, share_ * abs(y[i]));
    const Real followed = max(select(is_deep() && y[i] == 0, atol(i), first), smallest);
    return select(own == own, -max(own, smallest), followed);  // NOLINT(misc-redundant-expression): not NaN
  }));
}

void Tolerance::follow(const Vec& y) {
  if (!own_atol_) return;
  const Vec old = own_atol_->get();
  own_atol_->set(y.map([&](Int i) {
    const Real wanted = share_ * abs(y[i]);
    return select(old[i] > 0 && wanted > old[i], wanted, old[i]);
  }));
}

void Tolerance::set_atol(const Vec& atol) const {
  own_atol_->set(atol.map([&](Int i) { return max(atol[i], smallest_atol(atol.type())); }));
}

// The rates, and their rounding errors in units of the precision: that of their terms, or what the variables'
// own rounding does to them.
std::pair<Vec, Vec> Tolerance::rates_and_roundings(const Vec& y, Real largest) const {
  const Real per_atol = select(is_deep(), 0, estimate_reciprocal(first_share_));
  const Vec scales = y.map([&](Int i) {
    return select(i < run_.problem.differential, max(abs(y[i]), followed_atol(i) * per_atol), largest);
  });
  const Vec terms = (*terms_)(run_.t(), {y, scales});
  const Vec perturbation = y.map([&](Int i) { return y[i] * patternless(y.type(), i); });
  const Vec both = (*rates_and_product_)(run_.t(), {y, perturbation});
  return {both.slice(0, y.size()), y.map([&](Int i) { return max(terms[i], abs(both[i + y.size()])); })};
}

// With ε the precision, T the run's length, h the step's, e a variable's error and εR the rounding error of
// its rate, the variable's atol rises to the greater of
//
//   8εR·T    what rounding can add up to over the run
//   e·T/h    if the step is so short that e can be nothing but rounding
//
// provided that e is below that. The first is not for the initial layer of a small, fast variable, whose rate
// is real and dies away within the step. In a deep run it is only 64εR·h, what rounding can do in the step. A
// kink's error also falls slowly, so neither may exceed the rounding of the largest variable. Where time
// cannot resolve a shorter step, any error is excused in a variable that is leaving 0 or reaching it, but a
// deep run excuses no more than the first solve allowed. Other variables may be in a fast jump, as a
// relaxation oscillator's are, and need their shorter steps.
void Tolerance::raise_atol_to_noise(const Vec& y, const Vec& next, const Vec& error, Real length,
                                    Bool stagnates) {
  if (!terms_) return;
  constexpr double all_error = 1e-3;  // the share of a variable that its error must be
  // In a deep run, the terms of a noisy rate would move the variable by this many times its size in a step.
  constexpr double cancellation = 1024;
  // A bound that follows from a single step lets the steps grow by this much.
  constexpr double headroom = 64;
  const double eps = epsilon(y.type());
  const Real span = this->span(), elapsed = run_.to_working(run_.t() - run_.clock.start());
  const Bool is_short = length <= std::sqrt(eps) * select(elapsed > 0, elapsed, span);
  // Right after a restart, the clock resolves any step.
  const Bool is_unresolved = length <= run_.to_working(min(run_.clock.finest_step(), run_.clock.elapsed()));
  const Real largest = largest_magnitude(y), most = rounding_of_largest(y);
  const Real per_rounding = eps * select(is_deep(), headroom * length, roundings_of_run * span),
             per_error = select(is_short && !is_deep(), span * estimate_reciprocal(length), 0);
  const Vec old = own_atol_->get();
  const auto [rates, roundings] = rates_and_roundings(y, largest);
  const Vec raised = y.map([&](Int i) {
    const Real size = abs(error[i]);
    const Bool is_all_error = stagnates && size > all_error * abs(y[i]);
    const Bool cancels = length * roundings[i] > cancellation * (abs(y[i]) + abs(next[i]));
    const Bool is_in_layer =
        cancellation * abs(rates[i]) > roundings[i] && length * abs(rates[i]) > 2 * abs(next[i] - y[i]);
    const Bool is_noisy = is_all_error && !is_in_layer;
    const Real noise = min(max(select(select(is_deep(), cancels, is_noisy), per_rounding * roundings[i], 0),
                               select(is_all_error, per_error * size, 0)),
                           most);
    const Real floor = floors_->elements()[i];
    const Bool is_at_zero =
        all_error * abs(y[i]) <= old[i] || (is_deep() && floor == smallest_scale && abs(next[i]) < abs(y[i]));
    const Real unresolved =
        select(floor < 0, min(headroom * size, -floor), select(is_at_zero, headroom * size, 0));
    const Real excused = max(select(size <= noise, noise, 0),
                             select(is_all_error && is_unresolved && is_finite(size), unresolved, 0));
    return select(old[i] > 0 && fma(0.5 * rtol_, abs(y[i]), old[i]) < size, max(excused, old[i]), old[i]);
  });
  raise_floors(raised);
  if (probe_) probe_->suspect();
}

void Tolerance::raise_atol_of_rounded_zeros(const Vec& y, const Vec& next, const Vec& error, Real length) {
  if (!rounded_zeros_) return;
  rounded_zeros_->when_due([&] {
    const Vec noise = rounded_zeros_->noise_of_rates(y, next, error, length), old = own_atol_->get();
    const Real most = rounding_of_largest(y);
    raise_floors(y.map([&](Int i) {
      return select(old[i] > 0 && noise[i] > 0 && !is_deep(),
                    max(min(roundings_of_run * span() * noise[i], most), old[i]), old[i]);
    }));
  });
}

Real Tolerance::span() const { return run_.to_working(run_.clock.end() - run_.clock.start()); }

void Tolerance::raise_floors(const Vec& atol) const {
  const Vec old = own_atol_->get();
  floors_->set(old.map([&](Int i) {
    const Real floor = floors_->elements()[i];
    return select(atol[i] > old[i] && atol[i] != -floor, atol[i], floor);
  }));
  own_atol_->set(atol);
}

// Only a step that passes is measured, since too long an explicit one would magnify the noise.
void Tolerance::raise_atol_to_measured_noise(const Vec& y, const Vec& next, Real length, Real error_size,
                                             const NoiseProbe::Solve& solve) {
  if (!probe_) return;
  // The weights of an error estimate are in the hundreds, and so is its noise.
  constexpr double headroom = 256;
  probe_->when_due(error_size <= 1, [&] {
    const Real per_atol = select(is_deep(), 0, estimate_reciprocal(first_share_));
    const Vec scales = y.map([&](Int i) {
      return max(max(abs(y[i]), abs(next[i])), select(has_scale(i), followed_atol(i) * per_atol, 0));
    });
    const Vec noise = probe_->measure(y, scales, length, solve), old = own_atol_->get();
    const auto is_too_tight = [&](Int i) {
      return old[i] > 0 && fma(rtol_, abs(next[i]), old[i]) < headroom * noise[i];
    };
    const Bool is_of_use = !all_of(y, [&](Int i) { return !is_too_tight(i); });
    raise_floors(y.map([&](Int i) { return select(is_too_tight(i), headroom * noise[i], old[i]); }));
    return is_of_use;
  });
}

// A loop over the variables finds the periods in a table, and has one value for those that only a run knows.
Real Tolerance::period(Int i) const {
  if (i.constant()) return run_.environment.constant(periods_[*i.constant()], run_.config.real);
  std::vector<double> literals;
  Expr others = run_.problem.graph->constant(INFINITY);
  for (const Expr period : periods_) {
    literals.push_back(period.constant().value_or(0));
    if (!period.constant()) others = apply(Op::min, others, period);
  }
  const Real literal = ConstantTable<Real>(run_.builder, run_.config.real, literals)[i];
  return others.constant()
             ? literal
             : select(literal > 0, literal, run_.environment.constant(others, run_.config.real));
}

// An angle is not held to less than its own rounding.
Real Tolerance::counted_size(Int i, Real twice_size) const {
  const auto is_angle = [](Expr period) { return !period.is(INFINITY); };
  if (i.constant() ? !is_angle(periods_[*i.constant()]) : std::ranges::none_of(periods_, is_angle))
    return twice_size;
  const Real rounding = 4 * epsilon(twice_size.type()) * estimate_reciprocal(rtol_);
  return min(twice_size, fma(rounding, twice_size, 2 * period(i)));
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
