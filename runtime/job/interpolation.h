#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

namespace odec {

// In the time since its knot, lowest power first.
using Cubic = std::array<double, 4>;

// One piece for each sample, which holds until the next. `kind` is "hold", "linear" or "cubic", a not-a-knot
// spline. The times do not decrease, and a repeated one is a jump.
std::vector<Cubic> interpolate(std::string_view kind, std::span<const double> times,
                               std::span<const double> values);

}  // namespace odec
