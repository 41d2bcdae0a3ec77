#include "compiler/integrate/observers/crossing_finder.h"

#include "compiler/numerics/refine_root.h"
#include "compiler/numerics/subdivide.h"
#include "compiler/symbolic/facts.h"

namespace odec::integrate {
namespace {

// A crossing is located to this share of the step for each rtol, which is well within the interpolant's
// error.
constexpr double share_of_rtol = 0.01;
// A secant's guess is near a root if it leaves less than this share of the polynomial's change.
constexpr double near_enough = 0.125;

Real secant(Real from, Real to, Real first, Real last) {
  return fma(to - from, min(max(first * estimate_reciprocal(first - last), 0), 1), from);
}

// Whether the Bernstein coefficients on [0, 1] change their sign at most once. `first` stands for the sign of
// the lowest, if it is given.
Bool has_at_most_one_root(const DenseOutput& polynomial, std::optional<Bool> first = {}) {
  const size_t degree = polynomial.coefficients.size() - 1;
  std::vector<Real> sums;
  for (double binomial = 1; const Vec& coefficient : polynomial.coefficients) {
    sums.push_back(coefficient[0] * (1 / binomial));
    binomial *= static_cast<double>(degree + 1 - sums.size()) / static_cast<double>(sums.size());
  }
  const Bool starts_positive = first.value_or(sums[0] > 0);
  Bool has_changed = boolean(polynomial.length.builder(), false), changes_back = has_changed;
  for (size_t done = 1; done <= degree; ++done) {
    for (size_t k = 0; k + done <= degree; ++k) sums[k] = sums[k] + sums[k + 1];
    const Bool differs = (sums[0] > 0) != starts_positive;
    changes_back = changes_back || (has_changed && !differs);
    has_changed = has_changed || differs;
  }
  return !changes_back;
}

// Newton's step δ leaves an error of about δ²·|p''/2p'|, and Halley's less, even with δ known to 1%. A step
// that would leave the bracket, or that heads for a root of the other direction, is a bisection.
Real polynomial_root(const DenseOutput& polynomial, Real from, Real to, Real guess, Bool starts_positive,
                     Real precision) {
  constexpr int most_iterations = 64;
  Builder& builder = from.builder();
  const DenseOutput slope = polynomial.derivative(), curvature = slope.derivative();
  Real greatest_curvature = real_like(from, 0);
  for (const Vec& coefficient : curvature.coefficients)
    greatest_curvature = greatest_curvature + abs(coefficient[0]);
  Var<Real> low(from), high(to), theta(guess);
  Var<Int> left(int32(builder, most_iterations));
  while_(
      builder, [&] { return left > 0; },
      [&] {
        const Real here = theta, p = polynomial.at(here)[0], dp = slope.at(here)[0];
        const Real per_slope = estimate_reciprocal(dp), newton = p * per_slope;
        const Real next = here + p / fma(0.5 * newton, curvature.at(here)[0], -dp);
        const Bool is_before = (p > 0) == starts_positive;
        low = select(is_before, here, low);
        high = select(is_before, high, here);
        const Bool is_sound = next >= low && next <= high && (dp < 0) == starts_positive;
        theta = select(is_sound, next, 0.5 * (low + high));
        const Bool is_close = is_sound && greatest_curvature * (newton * newton) < precision * abs(dp);
        left = select(is_close || high - low <= precision, 0, left - 1);
      });
  return theta;
}

}  // namespace

CrossingFinder::CrossingFinder(Run& run, Expr subject, int derivative, int max_bisections)
    : run_(run), derivative_(derivative), max_bisections_(max_bisections) {
  if (symbolic::Facts(run.problem.moving_symbols()).degree(subject) > 1) {
    general_.emplace(run, std::vector{subject}, derivative, 0, max_bisections);
    return;
  }
  constexpr int usual_degree = 5;
  value_.emplace(run, std::vector{subject}, 0, 2, symbolic::Rounding::as_written);
  slope_.emplace(run, std::vector{subject}, 1, usual_degree);
}

// Each coefficient of a linear expression is its slope along the variables' coefficients. Time has only the
// first.
DenseOutput CrossingFinder::restrict(const DenseOutput& dense) const {
  if (general_) return general_->restrict(dense);
  const DenseOutput used = value_->restrict(dense);
  const Real zero = run_.number(0);
  DenseOutput own{dense.start, dense.length, {value_->at(used, zero)}};
  for (size_t k = 1; k < used.coefficients.size(); ++k)
    own.coefficients.push_back(slope_->at(
        {dense.start, k == 1 ? dense.length : zero, {used.coefficients[0], used.coefficients[k]}}, zero));
  for (int i = 0; i < derivative_; ++i) own = own.derivative();
  return own;
}

Real CrossingFinder::at(const DenseOutput& own, Real theta) const {
  return (general_ ? general_->at(own, theta) : own.at(theta))[0];
}

RootFinder::Crossing CrossingFinder::first_crossing(const DenseOutput& own, Real from, Real to,
                                                    Bool is_positive, Need need, Bool applies) const {
  const Type real = run_.config.real;
  if (general_) {
    // At a corner, the value is as far off as the place.
    const double precision = need == Need::nothing ? 1
                             : derivative_ == 0    ? epsilon(real)
                                                   : turn_precision(real);
    return general_->first_crossing(own, from, to, Vec(run_.builder, real, {to_real(real, is_positive)}),
                                    precision);
  }
  const Real first = at(own, from), last = at(own, to);
  const Bool is_simple = has_at_most_one_root(own);
  Var<Bool> is_found((last > 0) != is_positive);
  Var<Real> before(from), past(to), guess(secant(from, to, first, last));
  if_(!is_simple, [&] {
    subdivide(from, to, run_.number(0), max_bisections_, [&](const Subinterval& piece) {
      const SubintervalVerdict verdict{has_at_most_one_root(own.part(piece.from, piece.to), is_positive),
                                       (at(own, piece.to) > 0) != is_positive};
      is_found = verdict.ends_search && (verdict.is_resolved || piece.is_final);
      before = piece.from;
      past = piece.to;
      return verdict;
    });
    guess = 0.5 * (before + past);
  });
  if (need == Need::nothing) return {is_found, past, is_simple};
  const Bool is_near =
      !applies && is_simple && abs(at(own, guess)) < near_enough * abs(first - last) && guess > from;
  if_(is_found && !is_near, [&] {
    guess = polynomial_root(own, before, past, guess, is_positive,
                            need == Need::time ? precision() : sqrt(precision()));
  });
  return {is_found, select(is_found, guess, past), is_simple};
}

Real CrossingFinder::falls_to(const DenseOutput& own, Real from, Real to, Real level) const {
  if (general_)
    return refine_root(from, to, run_.number(epsilon(level.type())), 0, [&](Real theta) {
      const Real above = at(own, theta) - level;
      return RootSample{above, above <= 0};
    });
  DenseOutput above = own;
  above.coefficients[0] = own.coefficients[0].map([&](Int i) { return own.coefficients[0][i] - level; });
  return polynomial_root(above, from, to, secant(from, to, at(above, from), at(above, to)),
                         boolean(run_.builder, true), precision());
}

Real CrossingFinder::precision() const {
  return max(share_of_rtol * run_.to_working(run_.arguments[&SolveArguments::rtol]),
             4 * epsilon(run_.config.real));
}

}  // namespace odec::integrate
