#include "compiler/integrate/control/step_guard.h"

#include "compiler/derive/sharp_terms.h"
#include "compiler/symbolic/bounds.h"

namespace odec::integrate {
namespace {

// Within one step.
constexpr double most_exponent_change = 9;
constexpr double most_denominator_ratio = 1000;

// Each denominator, and then the size of each one's terms.
std::vector<Expr> with_sizes(std::vector<Expr> denominators) {
  for (const Expr size : symbolic::size_of_terms(denominators, {})) denominators.push_back(size);
  return denominators;
}

}  // namespace

StepGuard::StepGuard(Run& run) : run_(run) {
  if (const std::vector<Expr> found = pulse_exponents(run.problem); !found.empty())
    exponents_.emplace(run, found, 1);
  if (const std::vector<Expr> found = saturating_denominators(run.problem); !found.empty())
    denominators_.emplace(run, with_sizes(found), 1);
}

Bool StepGuard::may_miss_pulse(const DenseOutput& chord) const {
  if (!exponents_) return boolean(run_.builder, false);
  const Vec bounds = exponents_->over(exponents_->restrict(chord));
  const size_t count = bounds.size() / 2;
  return !all_of(bounds.slice(0, count), [&](Int i) {
    const Real low = bounds[i], high = bounds[i + count];
    return !(low < derive::negligible_exponent && high - low > most_exponent_change && is_finite(high));
  });
}

Bool StepGuard::may_miss_pole(const DenseOutput& chord) const {
  if (!denominators_) return boolean(run_.builder, false);
  const Vec bounds = denominators_->over(denominators_->restrict(chord));
  const size_t count = bounds.size() / 4;
  return !all_of(bounds.slice(0, count), [&](Int i) {
    const Real low = bounds[i], high = bounds[i + 2 * count];
    const Real rounding = 64 * epsilon(low.type()) * bounds[i + 3 * count];
    return !(most_denominator_ratio * low < high && most_denominator_ratio * high > low &&
             high - low > rounding);
  });
}

// A step that is close to the rounding of the time or of the variables goes through, since a pole may be
// harmless, as in a term that is switched off.
Bool StepGuard::may_miss_feature(const DenseOutput& chord) const {
  return (may_miss_pulse(chord) || may_miss_pole(chord)) &&
         chord.length > run_.to_working(run_.clock.finest_step());
}

}  // namespace odec::integrate
