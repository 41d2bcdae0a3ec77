// The oracle's own table of what the operators and built-in functions mean.
#pragma once

#include <mpfr.h>

#include <array>
#include <string_view>

namespace odec::oracle {

// What it takes to bound a function over an interval.
enum class Behaviour {
  exact,       // commits no rounding error; monotonic on each side of 0, like the next four
  step,        // piecewise constant
  arithmetic,  // correctly rounded
  smooth,
  power,
  wave,   // between -1 and 1, and so is its second derivative
  gamma,  // poles at 0, -1, -2, …, and monotonic from 2 up
};

// One formula in the two precisions of the hardware. A function of one argument ignores the second.
struct InHardware {
  template <class Formula>
  InHardware(Formula formula) : in_double(formula), in_long_double(formula) {}

  double (*in_double)(double, double);
  long double (*in_long_double)(long double, long double);
};

struct Primitive {
  std::string_view name;
  Behaviour behaviour;
  InHardware hardware;
  void (*in_mpfr)(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b);
  // In the model language, of the arguments `a` and `b` and the result `r`. Empty for 0.
  std::array<std::string_view, 2> partials;
};

// Null if the function is not a primitive.
const Primitive* find_primitive(std::string_view name);

// The formula, of `a` and `b`, for each of the others. Throws for an unknown name.
std::string_view definition_of(std::string_view name);

}  // namespace odec::oracle
