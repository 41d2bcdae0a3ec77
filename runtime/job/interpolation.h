#pragma once

#include <array>
#include <span>

namespace odec {

// In the time since its knot, lowest power first.
using Cubic = std::array<double, 4>;

// `cubic` is a not-a-knot spline.
enum class Interpolation { hold, linear, cubic };

// There is a piece for each sample, which holds until the next, and which starts out as that sample's
// constant. The times do not decrease, and a repeated one is a jump.
void interpolate(Interpolation kind, std::span<const double> times, std::span<Cubic> pieces);

}  // namespace odec
