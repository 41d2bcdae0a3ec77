#include "compiler/integrate/control/rounded_zeros.h"

#include <algorithm>
#include <cmath>

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

// Noise may show only once the steps are long enough to move the other variables. After so many, the
// examined attempts are the powers of 2.
constexpr int first_attempts = 8;
constexpr double roundings_of_largest = 16;

}  // namespace

Real rounding_of_largest(const Vec& y) {
  return roundings_of_largest * epsilon(y.type()) * largest_magnitude(y);
}

bool RoundedZeros::can_occur(const Run& run) {
  double least = INFINITY, largest = 0;
  for (const derive::Variable& variable : run.problem.variables) {
    if (!variable.initial.constant() || run.config.leg.role == Leg::Role::after_warmup) return true;
    const double magnitude = std::abs(*variable.initial.constant());
    if (magnitude > 0) least = std::min(least, magnitude);
    largest = std::max(largest, magnitude);
  }
  return least <= roundings_of_largest * epsilon(run.config.real) * largest;
}

RoundedZeros::RoundedZeros(Run& run, const RightHandSide& rhs)
    : run_(run), rates_and_product_(rhs.followed_by_product()), attempts_(run.integer(0)) {}

void RoundedZeros::start(const Vec& y) {
  const Real bound = rounding_of_largest(y);
  const Bool has_none = all_of(y, [&](Int i) { return y[i] == 0 || abs(y[i]) > bound; });
  attempts_ = select(has_none, run_.integer(0), 1);
}

void RoundedZeros::when_due(const std::function<void()>& examine) {
  if_(attempts_ > 0, [&] {
    if_(attempts_ < first_attempts || (attempts_.get() & (attempts_ - 1)) == 0, examine);
    attempts_ = attempts_ + 1;
  });
}

// With all such variables at 0, the rate of one that is noise is within the rounding of its terms. That of a
// scarce but real species is its production. A seed whose rate cancels exactly has only a truncation
// error, which is at least of the third order in its relative change, or of the second for a first-order
// step.
Vec RoundedZeros::noise_of_rates(const Vec& y, const Vec& next, const Vec& error, Real length) const {
  // On a fine grid, the neighbours' initial values are off by many of their own roundings.
  constexpr double roundings_of_noise = 1024;
  const bool has_first_order = run_.config.method.family == Family::bdf || run_.config.method.error_order < 2;
  const Real bound = rounding_of_largest(y);
  const Vec others = y.map([&](Int i) { return select(abs(y[i]) <= bound, 0, y[i]); });
  const Vec both = rates_and_product_(
      run_.t(), {others, y.map([&](Int i) { return others[i] * patternless(y.type(), i); })});
  return y.map([&](Int i) {
    const Real rounding = epsilon(y.type()) * abs(both[i + y.size()]), most = roundings_of_noise * rounding,
               size = abs(error[i]);
    const Real change = abs(next[i] - y[i]), growth = change * estimate_reciprocal(abs(y[i]));
    const Real truncation = change * (has_first_order ? 4 * growth : growth * growth);
    const Bool is_noise = others[i] == 0 && is_finite(most) && abs(both[i]) <= most &&
                          size <= length * most && size > truncation;
    return select(is_noise, rounding, 0);
  });
}

}  // namespace odec::integrate
