#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// A continuous function's value at a point, and whether the point is past the place sought. Before that
// place `distance` is not negative, and past it not positive.
struct RootSample {
  Real distance;
  Bool is_past;
};

// Bracketed root finding by regula falsi, θ = a + (b − a)·g(a)/(g(a) − g(b)), with the rule of Anderson and
// Björck (1973) against an end that stays put, and bisection where that is slow.
//
// Narrows the bracket until it is about `resolution` plus `precision` times θ wide, and returns its far end.
Real refine_root(Real before, Real past, Real resolution, double precision,
                 const std::function<RootSample(Real)>& sample);

}  // namespace odec::numerics
