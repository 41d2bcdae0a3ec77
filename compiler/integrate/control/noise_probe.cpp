#include "compiler/integrate/control/noise_probe.h"

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

// In roundings of a variable: how far it is moved at most, and the noise that is not its own.
constexpr double roundings_moved = 4, roundings_of_noise = 1024;
// Noise goes on from a variable again only if it has risen by this much, so that it cannot feed on itself.
constexpr double least_rise = 64;
constexpr int longest_pause = 1024;

}  // namespace

NoiseProbe::NoiseProbe(Run& run, const RightHandSide& rhs)
    : run_(run),
      rates_and_product_(rhs.followed_by_product()),
      count_(run.integer(0)),
      pause_(run.integer(0)),
      wait_(run.integer(0)) {}

void NoiseProbe::start() {
  count_ = 0;
  pause_ = 0;
  wait_ = -1;
}

void NoiseProbe::when_due(Bool is_possible, const std::function<Bool()>& use) {
  const Bool is_due = is_possible && wait_ == 0;
  wait_ = select(wait_ > 0, wait_ - 1, wait_);
  if_(is_due, [&] {
    pause_ = select(use(), 0, min(2 * pause_ + 1, longest_pause));
    wait_ = pause_;
  });
}

Vec NoiseProbe::change_of_rates(const Vec& y) const {
  const VecVar change(run_.zeros());
  for_(run_.builder, 2, [&](Int is_moved) {
    const Real reach = to_real(y.type(), is_moved) * (roundings_moved * epsilon(y.type()));
    const Vec point =
        y.map([&](Int i) { return fma(reach * patternless(y.type(), i * (2 * count_ + 1)), y[i], y[i]); });
    const Vec rates = rates_and_product_(run_.t(), {point, point});
    change.set(y.map([&](Int i) { return rates[i] - change.elements()[i]; }));
  });
  return change.get();
}

Vec NoiseProbe::measure(const Vec& y, const Vec& scales, Real length, const Solve& solve) {
  const auto is_noise = [&](Int i, Real value) {
    return abs(value) > roundings_of_noise * epsilon(y.type()) * scales[i] && is_finite(value);
  };
  const Vec change = change_of_rates(y);
  count_ = count_ + 1;
  if (solve) {
    const Vec response = solve(change);
    return y.map([&](Int i) { return select(is_noise(i, response[i]), abs(response[i]), 0); });
  }

  // Each term of the series Σ hᵏ·Jᵏ⁻¹·δf/k! reaches one more link of a chain.
  const VecVar noise(run_.zeros()), term(change);
  for_(run_.builder, run_.config.method.order + 1, [&](Int k) {
    const Real factor = length / to_real(y.type(), k + 1);
    term.set(y.map([&](Int i) {
      const Real value = factor * term.elements()[i];
      return select(is_noise(i, value) && abs(value) > least_rise * noise.elements()[i], value, 0);
    }));
    noise.set(y.map([&](Int i) { return max(noise.elements()[i], abs(term.elements()[i])); }));
    term.set(rates_and_product_(run_.t(), {y, term.get()}).slice(y.size(), y.size()));
  });
  return noise.get();
}

}  // namespace odec::integrate
