#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// The continuous extension of a step, y(start + θ·length) = Σ coefficients[k]·θ^k for θ from 0 to 1 (Hairer,
// Nørsett and Wanner, II.6). Every method's interpolant has this form.
struct DenseOutput {
  Real start;  // f64
  Real length;
  std::vector<Vec> coefficients;  // the lowest first

  static DenseOutput point(Real time, const Vec& value);

  Real time_at(Real theta) const { return start + to_f64(length * theta); }
  Vec at(Real theta) const;
  Vec mean(Real from, Real to) const;

  DenseOutput only(std::span<const size_t> states) const;
  DenseOutput derivative() const;  // by θ
  // The piece from θ = `from` to `to`, with a θ of its own.
  DenseOutput part(Real from, Real to) const;
  // A lower and an upper bound on each state, by interval arithmetic.
  std::pair<Vec, Vec> bounds() const;
};

}  // namespace odec::numerics
