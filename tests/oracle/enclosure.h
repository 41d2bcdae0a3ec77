// Evaluates a written model in two ways: with MPFR, for the true values, and in interval arithmetic, for what
// rounding can make of them.
//
// Each number, variable and result is widened by a few units in the last place, an overflow reaches to
// infinity and an underflow to 0. So the interval holds the result of any faithful evaluation of the formula,
// in whatever order it adds and multiplies, and is as narrow as the formula is stable.
#pragma once

#include <cmath>

#include "tests/oracle/written_model.h"

namespace odec::oracle {

struct Precision {
  std::string_view name;
  long double epsilon;
  long double smallest;  // normal number
  long double largest;

  double round(long double x) const { return name == "f32" ? static_cast<float>(x) : static_cast<double>(x); }
};

inline constexpr Precision f64{"f64", 0x1p-52, 0x1p-1022, 0x1.fffffffffffffp1023};
inline constexpr Precision f32{"f32", 0x1p-23, 0x1p-126, 0x1.fffffep127};

struct Enclosure {
  long double value = NAN;  // the true one
  // NaN where rounding can lead anywhere, as at 0/0 or on the edge of a function's domain.
  long double low = NAN;
  long double high = NAN;
  bool is_exact = false;  // no rounding goes into it, so that it decides a tie

  bool is_bounded() const { return !std::isnan(low); }
  bool admits(long double x) const { return !is_bounded() || (low <= x && x <= high); }
};

// One for each operation.
std::vector<Enclosure> enclose(const WrittenModel& model, const Point& point, const Precision& precision);

}  // namespace odec::oracle
