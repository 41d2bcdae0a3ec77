// Searches along an interval of θ.
#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

struct Cell {
  Real from;
  Real to;
  Bool is_final;  // it will not be divided, whatever the visitor says
};

struct CellVerdict {
  Bool is_resolved;
  Bool ends_search;  // only of a cell that is resolved or final
};

// Covers [from, to] with cells from left to right, halving those that are not resolved. `halvings` bounds the
// work on a function that never is, such as rounding noise. `radians` is how far the fastest oscillation in
// the function turns per unit of θ; cells are no longer than a third of its period, and the bound grows with
// it.
void cover(Real from, Real to, Real radians, int halvings,
           const std::function<CellVerdict(const Cell&)>& visit);

// A continuous function's value at a point, and whether the point is past the place sought. Before that
// place `distance` is not negative, and past it not positive.
struct Sighting {
  Real distance;
  Bool is_past;
};

// Narrows the bracket until it is about `resolution` plus `precision` times θ wide, and returns its far end.
Real find_crossing(Real before, Real past, Real resolution, double precision,
                   const std::function<Sighting(Real)>& look);

}  // namespace odec::numerics
