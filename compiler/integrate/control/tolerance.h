#pragma once

#include "compiler/integrate/control/noise_probe.h"
#include "compiler/integrate/control/rounded_zeros.h"

namespace odec::integrate {

// The error that each variable may have in a step: atol + rtol*|y|.
//
// Where no atol is given it follows the variable: it is a small share of the largest magnitude so far, so
// that the units of a model do not matter. A variable that starts at 0 is held to rtol as soon as it moves.
// A run that needs more is repeated with a smaller share; see decay_watch.h.
class Tolerance {
 public:
  Tolerance(Run& run, const RightHandSide& rhs);

  // A run that `repeats` keeps its depth.
  void load(Bool repeats);
  void start(const Vec& y);
  // For when the run is solved again.
  void deepen();
  void follow(const Vec& y);
  // Instead of all those, for a caller that knows the scales better. It needs `follows_variables`.
  void set_atol(const Vec& atol) const;
  // For a step whose error does not fall with its length. A variable that is all error may then be rounding
  // noise, or be leaving 0 too abruptly for the time to resolve.
  // A deep run does this for every rejected step, whether or not the error `stagnates`.
  void raise_atol_to_noise(const Vec& y, const Vec& next, const Vec& error, Real length, Bool stagnates);
  // For every attempt; see rounded_zeros.h.
  void raise_atol_of_rounded_zeros(const Vec& y, const Vec& next, const Vec& error, Real length);
  // For every attempt; see noise_probe.h. It costs little unless the tangents have shown signs of noise.
  void raise_atol_to_measured_noise(const Vec& y, const Vec& next, Real length, Real error_size,
                                    const NoiseProbe::Solve& solve);

  Real rtol() const { return rtol_; }
  Real atol(Int i) const { return own_atol_ ? abs(own_atol_->elements()[i]) : shared_atol_; }
  bool follows_variables() const { return own_atol_.has_value(); }
  // These need `follows_variables`. The first is negative where an atol was given.
  Real followed_atol(Int i) const { return own_atol_->elements()[i]; }
  Real at_full_scale(Int i) const;  // rtol times the largest magnitude so far, unless the run is deep
  Bool has_scale(Int i) const;
  Bool is_deep() const { return share_ != first_share_; }
  Bool can_deepen() const;

  // The reciprocals of the allowed errors in a step between these values.
  Vec weights(const Vec& from, const Vec& to) const;
  // The same at the start, but 0 for a variable that has no scale yet.
  Vec initial_weights(const Vec& y) const;

 private:
  std::pair<Vec, Vec> rates_and_roundings(const Vec& y, Real largest) const;
  Real span() const;  // of the run
  void raise_floors(const Vec& atol) const;
  Real period(Int i) const;
  // What rtol is a share of, twice over.
  Real counted_size(Int i, Real twice_size) const;

  Run& run_;
  Real rtol_;
  Real half_rtol_;
  Real shared_atol_;
  Real first_share_;
  Var<Real> share_;
  std::vector<Expr> periods_;
  std::optional<VecVar> own_atol_;  // negative where it was given, and so stays
  // The last own atol that did not come from the variable's magnitude. Until a deep run has one, it is minus
  // the atol of the first solve.
  std::optional<VecVar> floors_;
  std::optional<Formula> terms_;  // the size of what cancels in each rate
  const Formula* rates_and_product_ = nullptr;
  std::optional<NoiseProbe> probe_;  // where there are sensitivities
  std::optional<RoundedZeros> rounded_zeros_;
};

}  // namespace odec::integrate
