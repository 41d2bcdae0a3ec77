#pragma once

#include "compiler/derive/delayed_tangents.h"

namespace odec::derive {

// Two switches move together if their shifts differ by no more than this share, which the solver's error
// explains.
inline constexpr double same_shift = 1e-4;

// A way to perturb the solution, with a tangent for each variable.
struct Direction {
  size_t first_variable;
  Expr time;
  Expr shift;           // how far the present jump moves in time; 0 between jumps
  ExprMap<Expr> seeds;  // each variable's tangent, and 1 for the perturbation if there is one

  // The least and the greatest shift of the doses that are due; null where they keep their times.
  std::pair<Expr, Expr> dose_shifts;
  std::vector<ArrivalShift> firings;  // of the events that have a delay

  ExprMap<Expr> seeds_in_jump() const {
    ExprMap<Expr> all = seeds;
    all[time] = shift;
    return all;
  }
};

// Otherwise the rates are not at hand, and a job in which they would shift is refused.
inline bool jumps_can_shift(const Problem& primal) {
  return !primal.has_constraints() && primal.noises.empty();
}

// Adds the direction to `problem.saltation`. `primal` is the problem without tangents.
void add_saltation(Problem& problem, const Problem& primal, const Direction& direction);

// For reverse mode, where a jump needs no shifts but must tell which switch it follows. Gives the problem's
// saltation one such number in their place: 0 for none, or else a place from 1 among the returned arguments.
// It is NaN where switches coincide that the `seeds` move differently. If no switch can move, it does
// nothing.
std::vector<Expr> add_cause_of_jumps(Problem& problem, const ExprMap<Expr>& seeds);

// As Problem::rates, but from Saltation::slopes where they are known.
ExprMap<Expr> rates_on_arrival(const Problem& primal, const Saltation& saltation);

}  // namespace odec::derive
