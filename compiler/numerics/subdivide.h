// Adaptive bisection of an interval of θ, for root isolation and quadrature.
#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

struct Subinterval {
  Real from;
  Real to;
  Bool is_final;  // it will not be divided, whatever the visitor says
};

struct SubintervalVerdict {
  Bool is_resolved;
  Bool ends_search;  // only of a subinterval that is resolved or final
};

// Covers [from, to] with subintervals from left to right, halving those that are not resolved.
// `max_bisections` bounds the work on a function that never is, such as rounding noise. `radians` is how far
// the fastest oscillation in the function turns per unit of θ; subintervals are no longer than a third of its
// period, and the bound grows with it.
void subdivide(Real from, Real to, Real radians, int max_bisections,
               const std::function<SubintervalVerdict(const Subinterval&)>& visit);

}  // namespace odec::numerics
