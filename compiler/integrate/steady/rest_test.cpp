#include "compiler/integrate/steady/rest_test.h"

#include "compiler/numerics/random.h"
#include "compiler/symbolic/bounds.h"

namespace odec::integrate {
namespace {

// A long implicit step is a Newton step, and leaves a residual of a few roundings.
constexpr double roundings = 32;
// A variable within so many floors of 0 has decayed.
constexpr double decayed_floors = 1e3;
// The effects of one perturbation may cancel in a rate, but hardly those of several.
constexpr int perturbations = 3;

}  // namespace

RestTest::RestTest(Run& run, const RightHandSide& rhs)
    : rhs_(rhs),
      rates_and_product_(rhs.followed_by_product()),
      rates_and_terms_(rhs.followed_by(symbolic::size_of_terms(run.problem.equations(), {}),
                                       {.arguments = {run.problem.symbols()}, .is_rare = true})) {}

Vec RestTest::product(Real t, const Vec& y, const Vec& direction) const {
  return rates_and_product_(t, {y, direction}).slice(y.size(), y.size());
}

// A few of its fastest time scales. Too short a time costs only a few steps, so it is at most 1.
Real RestTest::first_length(Real t, const Vec& y) const {
  const Real rate = largest_magnitude(product(t, y, y.map([&](Int i) { return patternless(y.type(), i); })));
  return select(is_finite(rate), min(lengthening / to_f64(rate), 1), 1);
}

// Whether some of the seeds, which are 0 for all other variables, make one another grow. Those that are
// only driven from outside are taken out, until none are left or none are such.
Bool RestTest::grows_from(Real t, const Vec& y, const Vec& seeds) const {
  const VecVar left(seeds);
  Var<Bool> has_changed(largest_magnitude(seeds) > 0);
  while_(
      y.builder(), [&] { return has_changed.get(); },
      [&] {
        const Vec v = left.get(), rates = product(t, y, v);
        const Vec kept =
            v.map([&](Int i) { return select(select(v[i] < 0, -rates[i], rates[i]) > 0, v[i], 0); });
        has_changed = !all_of(v, [&](Int i) { return kept[i] == v[i]; });
        left.set(kept);
      });
  return largest_magnitude(left.get()) > 0;
}

Bool RestTest::has_decayed(Real value, Real floor) { return abs(value) <= decayed_floors * floor; }

Vec RestTest::largest_effect(const Vec& sizes, const std::function<Vec(const Vec&)>& effect) {
  const VecVar largest(sizes.map([&](Int i) { return real_like(sizes[i], 0); }));
  for_(sizes.builder(), perturbations, [&](Int round) {
    const Vec effects = effect(
        sizes.map([&](Int i) { return patternless(sizes.type(), i + round * sizes.size()) * sizes[i]; }));
    largest.set(sizes.map([&](Int i) {
      return max(largest.elements()[i], select(is_finite(effects[i]), abs(effects[i]), 0));
    }));
  });
  return largest.get();
}

Bool RestTest::is_at_rest(Real t, const Vec& y, const Vec& floors,
                          const std::optional<Vec>& rate_errors) const {
  const size_t size = y.size();
  const double rounding = roundings * epsilon(y.type());
  const Vec both = rates_and_terms_(t, y);
  const Vec effects = largest_effect(y.map([&](Int i) {
    return fma(rounding, abs(y[i]), select(has_decayed(y[i], floors[i]), floors[i], 0));
  }),
                                     [&](const Vec& change) { return product(t, y, change); });

  Var<Bool> is_explained(all_of(y, [&](Int i) {
    const Real bound = max(select(is_finite(both[i + size]), rounding * both[i + size], 0), effects[i]);
    return abs(both[i]) <= (rate_errors ? max(bound, (*rate_errors)[i]) : bound);
  }));
  if_(is_explained, [&] {
    is_explained = !grows_from(t, y, y.map([&](Int i) {
      const Bool rises = select(y[i] < 0, -both[i], both[i]) > 0;
      return select(rhs_.is_differential(i) && has_decayed(y[i], floors[i]) && rises, y[i], 0);
    }));
  });
  return is_explained;
}

}  // namespace odec::integrate
