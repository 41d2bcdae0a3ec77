#include "compiler/numerics/dense_output.h"

namespace odec::numerics {

DenseOutput DenseOutput::point(Real time, const Vec& value) {
  return {time, real(value.builder(), value.type(), 0), {value}};
}

Vec DenseOutput::at(Real theta) const {
  if (theta.constant() == 0) return coefficients.front();
  return coefficients.front().map([&](Int i) {
    Real value = coefficients.back()[i];
    for (size_t k = coefficients.size() - 1; k-- > 0;) value = fma(value, theta, coefficients[k][i]);
    return value;
  });
}

// The divided difference of the antiderivative, by Horner's rule, so that nothing cancels on a short piece.
Vec DenseOutput::mean(Real from, Real to) const {
  return coefficients.front().map([&](Int i) {
    Real at_end = coefficients.back()[i] * (1.0 / coefficients.size()), difference = at_end;
    for (size_t k = coefficients.size() - 1; k-- > 0;) {
      at_end = fma(at_end, to, coefficients[k][i] * (1.0 / (k + 1)));
      difference = fma(difference, from, at_end);
    }
    return difference;
  });
}

DenseOutput DenseOutput::only(std::span<const size_t> states) const {
  DenseOutput chosen{start, length};
  for (const Vec& coefficient : coefficients) chosen.coefficients.push_back(coefficient.only(states));
  return chosen;
}

DenseOutput DenseOutput::derivative() const {
  DenseOutput slope{start, length};
  for (size_t k = 1; k < coefficients.size(); ++k)
    slope.coefficients.push_back(coefficients[k].map([&](Int i) { return k * coefficients[k][i]; }));
  if (slope.coefficients.empty())
    slope.coefficients = {coefficients[0].map([&](Int) { return real_like(length, 0); })};
  return slope;
}

DenseOutput DenseOutput::part(Real from, Real to) const {
  // Repeated synthetic division moves the origin.
  std::vector<Vec> moved = coefficients;
  const Real width = to - from;
  Real scale = real_like(width, 1);
  for (size_t done = 0; done < moved.size(); ++done) {
    for (size_t k = moved.size() - 1; k-- > done;)
      moved[k] = moved[k].map([&](Int i) { return fma(moved[k + 1][i], from, moved[k][i]); });
    moved[done] = moved[done].map([&](Int i) { return scale * moved[done][i]; });
    scale = scale * width;
  }
  return {time_at(from), length * width, std::move(moved)};
}

std::pair<Vec, Vec> DenseOutput::bounds() const {
  // Horner's rule on the interval [0, 1], which maps a bound b to min(b, 0) or max(b, 0).
  const auto bound = [&](Op side) {
    return coefficients.front().map([&](Int i) {
      Real value = coefficients.back()[i];
      for (size_t k = coefficients.size() - 1; k-- > 0;) value = coefficients[k][i] + math(side, value, 0);
      return value;
    });
  };
  return {bound(Op::min), bound(Op::max)};
}

}  // namespace odec::numerics
