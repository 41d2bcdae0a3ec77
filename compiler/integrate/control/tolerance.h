#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// The error that each variable may have in a step: atol + rtol*|y|.
//
// Where no atol is given it follows the variable: it is a small share of the largest magnitude so far, so
// that the units of a model do not matter. A variable that starts at 0 is held to rtol as soon as it moves.
// Some variables need more; see derive/scales.h.
class Tolerance {
 public:
  explicit Tolerance(Run& run);

  void start(const Vec& y);
  void follow(const Vec& y);
  // For a step whose error does not fall with its length. A variable that is all error may then be rounding
  // noise, or be leaving 0 too abruptly for the time to resolve.
  void raise_atol_to_noise(const Vec& y, const Vec& error, Real length);

  Real rtol() const { return rtol_; }
  Real atol(Int i) const { return own_atol_ ? abs(own_atol_->elements()[i]) : shared_atol_; }
  // The reciprocals of the allowed errors in a step between these values.
  Vec weights(const Vec& from, const Vec& to) const;
  // The same at the start, but 0 for a variable that has no scale yet.
  Vec initial_weights(const Vec& y) const;

 private:
  Real share(Int i) const { return share_ * (*depths_)[i]; }
  // What rtol is a share of, twice over.
  Real counted_size(Int i, Real twice_size) const;

  Run& run_;
  Real rtol_;
  Real half_rtol_;
  Real shared_atol_;
  Real share_;
  std::vector<double> periods_;
  std::optional<ConstantTable<Real>> depths_;  // how much further than usual each variable is followed
  std::optional<VecVar> own_atol_;             // negative where it was given, and so stays
  std::optional<Formula> terms_;               // the size of what cancels in each rate
};

}  // namespace odec::integrate
