#include "runtime/job/interpolation.h"

#include <vector>

namespace odec {
namespace {

// The spline's second derivatives at the knots, from the lengths and slopes of at least two intervals.
std::vector<double> curvatures(const std::vector<double>& h, const std::vector<double>& slope) {
  const std::size_t n = h.size();
  std::vector<double> m(n + 1, 2 * (slope[1] - slope[0]) / (h[0] + h[1]));
  if (n == 2) return m;
  std::vector<double> lower(n), diagonal(n), upper(n);
  for (std::size_t i = 1; i < n; ++i) {
    lower[i] = h[i - 1], diagonal[i] = 2 * (h[i - 1] + h[i]), upper[i] = h[i];
    m[i] = 6 * (slope[i] - slope[i - 1]);
  }
  // The third derivative is continuous at the second and the last but one knot, which eliminates the two
  // ends.
  const double left = h[0] / h[1], right = h[n - 1] / h[n - 2];
  diagonal[1] += h[0] * (1 + left), upper[1] -= h[0] * left;
  diagonal[n - 1] += h[n - 1] * (1 + right), lower[n - 1] -= h[n - 1] * right;
  for (std::size_t i = 2; i < n; ++i) {
    const double factor = lower[i] / diagonal[i - 1];
    diagonal[i] -= factor * upper[i - 1];
    m[i] -= factor * m[i - 1];
  }
  m[n - 1] /= diagonal[n - 1];
  for (std::size_t i = n - 2; i >= 1; --i) m[i] = (m[i] - upper[i] * m[i + 1]) / diagonal[i];
  m[0] = m[1] + left * (m[1] - m[2]);
  m[n] = m[n - 1] + right * (m[n - 1] - m[n - 2]);
  return m;
}

// Both take increasing times.
void join_straight(std::span<Cubic> pieces, std::span<const double> times) {
  for (std::size_t i = 0; i + 1 < times.size(); ++i)
    pieces[i][1] = (pieces[i + 1][0] - pieces[i][0]) / (times[i + 1] - times[i]);
}

void bend(std::span<Cubic> pieces, std::span<const double> times) {
  std::vector<double> h(times.size() - 1), slope(h.size());
  for (std::size_t i = 0; i < h.size(); ++i) h[i] = times[i + 1] - times[i], slope[i] = pieces[i][1];
  const std::vector<double> m = curvatures(h, slope);
  for (std::size_t i = 0; i < h.size(); ++i)
    pieces[i] = {pieces[i][0], slope[i] - h[i] * (2 * m[i] + m[i + 1]) / 6, m[i] / 2,
                 (m[i + 1] - m[i]) / (6 * h[i])};
}

}  // namespace

void interpolate(Interpolation kind, std::span<const double> times, std::span<Cubic> pieces) {
  if (kind == Interpolation::hold) return;
  for (std::size_t begin = 0, end = 1; end <= times.size(); ++end) {
    if (end < times.size() && times[end] > times[end - 1]) continue;
    const std::size_t knots = end - begin;
    join_straight(pieces.subspan(begin, knots), times.subspan(begin, knots));
    if (kind == Interpolation::cubic && knots > 2)
      bend(pieces.subspan(begin, knots), times.subspan(begin, knots));
    begin = end;
  }
}

}  // namespace odec
