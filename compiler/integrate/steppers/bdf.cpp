// The backward differentiation formulas of orders 1 to 5, as the NDF of Klopfenstein and of Shampine and
// Reichelt (The MATLAB ODE Suite, 1997), with quasi-constant steps.
//
// The history is the polynomial P(x) = y + Σ zₖ·xᵏ through the last q + 1 values, at x = 0, −1, …, −q steps
// (Nordsieck's form). A step of order q corrects the prediction P(1) by the d that solves
//   h·f(t + h, P(1) + d) = M·(P'(1) + (1 − κ)·γ·d),   γ = 1 + 1/2 + … + 1/q.
// Then d is the backward difference ∇^(q+1) of the new value, the error is (κ·γ + 1/(q + 1))·d, and the dense
// output is P(θ) + d·R_q(θ)/q!, with the rising factorial R_q(x) = x·(x + 1)···(x + q − 1).
//
// A start has only the slope z₁, and takes a step of the trapezoidal rule, h·f = M·(z₁ + 2·d). Its dense
// output P(θ) + d·θ² leaves at that slope, as a rebound needs, and is the history for order 2. It has the
// order 0 in the tables here, and the error estimate of order 1.
//
// The order differs between lanes, so all coefficients are kept, and those above the order are 0.
#include <cmath>

#include "compiler/integrate/steppers/implicit_error.h"
#include "compiler/integrate/steppers/modified_newton.h"

namespace odec::integrate {
namespace {

// A one-step method goes on from a solution that is far better than its estimate says, and this one does not.
// So it holds its estimates to this share of the tolerance, unless that is lost in their rounding.
constexpr double share_of_tolerance = 1.0 / 8, roundings_of_estimate = 16;
// Of that, what Newton's iteration may leave. More would disturb the differences of high order.
constexpr double newton_share = 0.15;
// The next step aims at an error of 1 over this, at the order below, the same, and the one above.
constexpr double bias_below = 6, bias_same = 5, bias_above = 7.5;
// An estimate keeps the step from growing if this many times as much would be too large.
constexpr double noise_margin = 16;
// A change of the step spoils the factors and the even spacing, so a small one is not made.
constexpr double least_growth = 1.2, most_growth = 10, least_shrinkage = 0.85;
// After a rejection. The first step has no history to spoil, and is often far too long.
constexpr double most_shrinkage = 0.2, most_first_shrinkage = 1e-4, shrinkage_if_unsolved = 0.25;
// The highest order that is A-stable. Fixed steps keep to it, since they cannot give way.
constexpr int stable_order = 2;
// An oscillation of less than this many tolerances may be one that the instability of a higher order keeps
// alive. That holds it where the steps just resolve it.
constexpr double least_amplitude = 30;

double factorial(int n) { return std::tgamma(n + 1); }

double harmonic_number(int n) { return n > 0 ? 1.0 / n + harmonic_number(n - 1) : 0; }

// The coefficient of x^k in R_q(x).
double rising(int q, int k) {
  if (q == 0 || k == 0) return q == k ? 1 : 0;
  return rising(q - 1, k - 1) + (q - 1) * rising(q - 1, k);
}

// Of d·θ^k in the dense output.
double dense_weight(int q, int k) { return q > 0 ? rising(q, k) / factorial(q) : k == 2 ? 1 : 0; }

class Bdf final : public Stepper {
 public:
  explicit Bdf(const StepperContext& context)
      : run_(context.run),
        method_(run_.config.method),
        rhs_(context.rhs),
        tolerance_(context.tolerance),
        error_(context),
        newton_(context),
        last_correction_(run_.new_vector()),
        first_share_(run_.number(1)),
        spacing_(run_.number(0)),
        order_(run_.integer(0)),
        wanted_order_(run_.integer(0)),
        even_steps_(run_.integer(0)),
        failures_(run_.integer(0)) {
    for (int k = 1; k <= method_.order; ++k) history_.push_back(run_.new_vector());
  }

  Vec restart(Real t, const Vec& y) override {
    Vec f = rhs_(t, y);
    each(run_.builder, y.size(), [&](Int i) {
      for (int k = 1; k <= method_.order; ++k)
        z(k).set(i, k == 1 ? select(rhs_.is_differential(i), f[i], 0) : run_.number(0));
      last_correction_.elements().set(i, run_.number(0));
    });
    // An error of h² is within the tolerance much later than one of h⁶, for which the proposal was made.
    const Bool is_given = run_.arguments[&SolveArguments::dt] > 0 && t == run_.clock.start();
    first_share_ = select(!is_given && (t == run_.clock.start() || order_ > stable_order),
                          run_.to_working(estimate_exp2(estimate_log2(tolerance_.rtol()) * (1.0 / 3))), 1);
    spacing_ = 1;
    order_ = 0;
    wanted_order_ = 0;
    even_steps_ = 0;
    failures_ = 0;
    newton_.discard_factors();
    return f;
  }

  Trial attempt(Real /*t*/, const Vec& y, const StepRequest& request) override {
    const TimeStep step = request.interval(first_share_ * request.proposal);
    first_share_ = 1;
    if_(wanted_order_ < order_, [&] { lower_order(); });
    // The trapezoidal rule would not damp a stiff variable over a long fixed step.
    order_ = select(request.is_fixed, max(order_, 1), order_);
    if_(step.length != spacing_, [&] { rescale(step.length); });

    const Real per_step = reciprocal(step.length), strictness = this->strictness();
    const VecVar advance = run_.new_vector(), predicted = run_.new_vector(), slope = run_.new_vector(),
                 correction = run_.new_vector();
    each(run_.builder, y.size(), [&](Int i) {
      Real sum = z(method_.order)[i], weighted = sum;
      for (int k = method_.order - 1; k > 0; --k) weighted = weighted + (sum = sum + z(k)[i]);
      advance.elements().set(i, sum);
      predicted.elements().set(i, y[i] + sum);
      slope.elements().set(i, per_step * weighted);
    });
    const Real shift =
        per_step * by_order([&](int q) { return q > 0 ? (1 - kappa(q)) * harmonic_number(q) : 2; });
    const Bool is_solved = newton_.solve(
        {step.end, y, predicted.get(), slope.get(), shift, newton_share / strictness, request.is_fixed},
        correction);

    if (run_.problem.has_constraints())
      if_(order_ == 0 && is_solved, [&] { take_secants(correction, advance); });

    const Vec d = correction.get();
    const Real weight = strictness * by_order([&](int q) { return error_constant(q); });
    Trial trial{.step = step,
                .y = y.map([&](Int i) { return y[i] + (advance.elements()[i] + d[i]); }),
                .error = d.map([&](Int i) { return weight * beyond_rounding(i, d[i], step); }),
                .interpolant = [=, this] { return interpolant(step, y, d); },
                .is_solved = is_solved,
                .tangent = [=, this] { return dense_coefficient(1, d); }};
    measure_error(trial, y);
    const Plan next = plan(trial, y, d, request.is_fixed);
    trial.next_length = next.factor * step.length;
    trial.commit = [=, this] { commit(d, next.order); };
    return trial;
  }

 private:
  struct Plan {
    Real factor;  // on the step's length
    Int order;
  };

  const LocalArray<Real>& z(int k) const { return history_[k - 1].elements(); }
  double kappa(int q) const { return q <= method_.order ? method_.kappa[q - 1] : 0; }
  double error_constant(int q) const { return q > 0 ? kappa(q) * harmonic_number(q) + 1.0 / (q + 1) : 0.5; }

  Real by_order(const std::function<double(int)>& value_at) const {
    const Int order = order_;
    Real value = run_.number(value_at(0));
    for (int q = 1; q <= method_.order; ++q)
      if (value_at(q) != value_at(q - 1)) value = select(order >= q, value_at(q), value);
    return value;
  }
  // For each power of the history, from the first.
  std::vector<Real> by_order_and_power(const std::function<double(int, int)>& value_at) const {
    std::vector<Real> values;
    for (int k = 1; k <= method_.order; ++k)
      values.push_back(by_order([&](int q) { return value_at(q, k); }));
    return values;
  }

  Real strictness() const {
    return min(tolerance_.rtol() * (1 / (roundings_of_estimate * epsilon(run_.config.real))),
               1 / share_of_tolerance);
  }

  // z_q, which is ∇^q/q!.
  Real leading_coefficient(Int order, Int i) const {
    Real value = z(1)[i];
    for (int k = 2; k <= method_.order; ++k) value = select(order == k, z(k)[i], value);
    return value;
  }

  void add_to_history(const std::vector<Real>& weights, const std::function<Real(Int)>& term) const {
    each(run_.builder, z(1).size(), [&](Int i) {
      const Real value = term(i);
      for (int k = 1; k <= method_.order; ++k) z(k).set(i, fma(weights[k - 1], value, z(k)[i]));
    });
  }

  // An algebraic variable may follow the time, whose rounding then shows in its differences. Near a zero of
  // the variable that can exceed the tolerance however short the steps are, and it does not add up.
  Real beyond_rounding(Int i, Real difference, const TimeStep& step) const {
    if (!run_.problem.has_constraints()) return difference;
    const Real share =
        run_.to_working(roundings_of_estimate * epsilon(Type::f64) * abs(step.end)) / step.length;
    return select(rhs_.is_differential(i) || !(abs(difference) <= share * abs(z(1)[i])), difference, 0);
  }

  // The estimate compares with a prediction, so it covers the dense output even of a stiff variable. The
  // middle is checked only where a formula ends at a switch, so that the step's end may have seen nothing of
  // what came before, and for the algebraic variables of a start.
  void measure_error(Trial& trial, const Vec& y) const {
    const derive::Problem& problem = run_.problem;
    const Bool checks_middle = boolean(run_.builder, problem.has_unheld_switches) ||
                               (boolean(run_.builder, problem.has_constraints()) && order_ == 0);
    error_.checking_middle_if(checks_middle).measure(trial, y, newton_.solver_shift(), [&](const Vec& side) {
      return newton_.solver().solve(side);
    });
  }

  // A start has no slope of an algebraic variable to predict from. It moves in a line.
  void take_secants(const VecVar& correction, const VecVar& advance) const {
    each(run_.builder, z(1).size(), [&](Int i) {
      const Real d = correction.elements()[i], change = select(rhs_.is_differential(i), 0, d);
      z(1).set(i, z(1)[i] + change);
      advance.elements().set(i, advance.elements()[i] + change);
      correction.elements().set(i, d - change);
    });
  }

  // Drops the oldest value.
  void lower_order() {
    const Int order = order_;
    add_to_history(by_order_and_power([](int q, int k) { return -rising(q, k); }),
                   [&](Int i) { return leading_coefficient(order, i); });
    order_ = order - 1;
    even_steps_ = 0;
  }

  void rescale(Real length) {
    // An infinite power would spoil a coefficient that is 0.
    const double largest = run_.config.real == Type::f32 ? 1e38 : 1e308;
    std::vector<Real> powers{length / spacing_};
    while (std::ssize(powers) < method_.order) powers.push_back(min(powers.back() * powers.front(), largest));
    each(run_.builder, z(1).size(), [&](Int i) {
      for (int k = 1; k <= method_.order; ++k) z(k).set(i, powers[k - 1] * z(k)[i]);
    });
    spacing_ = length;
    even_steps_ = 0;
  }

  Vec dense_coefficient(int k, const Vec& d) const {
    const Real weight = by_order([&](int q) { return dense_weight(q, k); });
    return d.map([&](Int i) { return fma(weight, d[i], z(k)[i]); });
  }

  DenseOutput interpolant(const TimeStep& step, const Vec& y, const Vec& d) const {
    DenseOutput dense{step.start, step.length, {y}};
    for (int k = 1; k <= method_.order; ++k) dense.coefficients.push_back(dense_coefficient(k, d));
    return dense;
  }

  // The order, of this one and its neighbours, that allows the longest step. Their errors follow from ∇^q and
  // ∇^(q+2), and are as much larger than those show as the step's own is, through the outputs.
  //
  // The differences of an oscillation fall by a constant factor from its amplitude (Skelboe, 1977). Where
  // they do not fall at all, they may be rounding noise, which would hold the steps back and never reject
  // one.
  Plan best_order(const Trial& trial, const Vec& y, const Vec& d, Bool may_raise) {
    const Vec weights = tolerance_.weights(y, trial.y), last = last_correction_.get();
    const Int order = order_;
    const Real of_leading = by_order(factorial), strictness = this->strictness();
    const auto size_of = [&](const std::function<Real(Int)>& difference) {
      return mean_square(Vec(run_.builder, y.type(), y.size(), difference), weights);
    };
    const Real lower = size_of([&](Int i) { return fma(of_leading, leading_coefficient(order, i), d[i]); }),
               own = mean_square(d, weights), higher = size_of([&](Int i) { return d[i] - last[i]; });
    const auto error_at = [&](int change, Real size) {
      const Real weight = strictness * by_order([&](int q) { return error_constant(q + change); });
      return weight * weight * size;
    };
    const Real excess = max(trial.error_size / error_at(0, own), 1);
    const Real below = factor_for(excess * error_at(-1, lower), order - 1, bias_below),
               same = factor_for(trial.error_size, order, bias_same),
               above = factor_for(excess * error_at(1, higher), order + 1, bias_above);
    const Real log_fall = estimate_log2(own) - estimate_log2(lower);
    const Bool is_faint =
        fma(-log_fall, to_real(Type::f32, order + 1), estimate_log2(own)) < 2 * std::log2(least_amplitude);
    if_(log_fall > 0 && same < least_growth, [&] {
      tolerance_.raise_atol_to_noise(y, trial.y, d.map([&](Int i) { return noise_margin * trial.error[i]; }),
                                     trial.step.length, boolean(run_.builder, true));
    });
    const Bool lowers = (order > 1 && below > same) || (order > stable_order && is_faint);
    const Bool raises =
        may_raise && !lowers && order < method_.order && above > same && (order < stable_order || !is_faint);
    return {select(raises, above, select(lowers, below, same)),
            select(raises, order + 1, select(lowers, order - 1, order))};
  }

  Real factor_for(Real error_size, Int order, double bias) const {
    const Real log_error = fma(0.5, estimate_log2(error_size), std::log2(bias));
    return run_.to_working(estimate_exp2(-log_error / to_real(Type::f32, max(order, 1) + 1)));
  }

  // The step and the order rest for q + 1 steps after a change, unless the error grows. Each rejection after
  // the second lowers the order, since the history is then what misleads.
  Plan plan(const Trial& trial, const Vec& y, const Vec& d, Bool is_fixed) {
    const Int order = order_;
    const Bool passes = *trial.is_solved && trial.error_size <= 1, has_rested = even_steps_ >= order;
    Var<Real> factor(factor_for(trial.error_size, order, bias_same));
    Var<Int> next_order(order);
    if_(*trial.is_solved && !is_fixed && order > 0 && (has_rested || !passes), [&] {
      const Plan best = best_order(trial, y, d, passes);
      factor = best.factor;
      next_order = best.order;
    });
    const Bool changes =
        factor < least_shrinkage || (has_rested && (factor >= least_growth || next_order < order));
    const Real if_passed =
        select(changes, min(factor, select(failures_ > 0, 1, run_.number(most_growth))), 1);
    const Real least = select(order == 0, most_first_shrinkage, run_.number(most_shrinkage));
    const Real if_failed =
        select(*trial.is_solved,
               select(failures_ > 0, min(max(factor, least), 0.5), min(max(factor, least), least_shrinkage)),
               shrinkage_if_unsolved);
    wanted_order_ =
        select(passes || is_fixed, order, select(failures_ >= 2 && order > 1, order - 1, next_order));
    failures_ = failures_ + to_int(Type::i32, !passes);
    return {select(passes, if_passed, if_failed),
            select(is_fixed || order == 0, stable_order, select(changes, next_order, order))};
  }

  // Moves the origin of the dense output to the step's end, by repeated synthetic division.
  void commit(const Vec& d, Int next_order) {
    const std::vector<Real> weights = by_order_and_power(dense_weight);
    each(run_.builder, d.size(), [&](Int i) {
      std::vector<Real> c{d[i]};  // the constant term is the run's own
      for (int k = 1; k <= method_.order; ++k) c.push_back(fma(weights[k - 1], c[0], z(k)[i]));
      for (int done = 0; done < method_.order; ++done)
        for (int k = method_.order - 1; k >= std::max(done, 1); --k) c[k] = c[k] + c[k + 1];
      for (int k = 1; k <= method_.order; ++k) z(k).set(i, c[k]);
      last_correction_.elements().set(i, c[0]);
    });
    even_steps_ = even_steps_ + 1;
    if_(next_order > order_, [&] {
      add_to_history(by_order_and_power([](int q, int k) { return q > 0 ? dense_weight(q + 1, k) : 0; }),
                     [&](Int i) { return d[i]; });
      order_ = next_order;
      even_steps_ = 0;
    });
    wanted_order_ = next_order;
    failures_ = 0;
  }

  Run& run_;
  const Method& method_;
  const RightHandSide& rhs_;
  Tolerance& tolerance_;
  ImplicitError error_;
  ModifiedNewton newton_;

  std::vector<VecVar> history_;  // z₁ and up
  VecVar last_correction_;
  Var<Real> first_share_;  // of the proposed step, after a restart
  Var<Real> spacing_;      // the step by which the history is scaled
  Var<Int> order_;
  Var<Int> wanted_order_;  // a lower one takes effect in the next attempt
  Var<Int> even_steps_;    // at this spacing and order
  Var<Int> failures_;      // since the last accepted step
};

}  // namespace

std::unique_ptr<Stepper> make_bdf(const StepperContext& context) { return std::make_unique<Bdf>(context); }

}  // namespace odec::integrate
