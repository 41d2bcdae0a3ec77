// Damped Newton iteration for g(y) = 0, from however poor a guess:
//   Δ = −g'(y)⁻¹·g(y),   y ← y + λ·Δ.
// The damping λ is halved from 1 until the simplified correction −g'(y)⁻¹·g(y + λ·Δ) is smaller than Δ. That
// is the natural monotonicity test of Deuflhard (Newton Methods for Nonlinear Problems), which does not
// depend on how the equations are scaled.
#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// −J⁻¹·g(y), for a J that is held.
using NewtonCorrection = std::function<Vec(const Vec& y)>;

struct NonlinearSystem {
  // Evaluates and factors J = g'(y).
  std::function<NewtonCorrection(const Vec& y)> linearise;
  // The reciprocals of the errors that are allowed in a move between two values.
  std::function<Vec(const Vec& from, const Vec& to)> weights;
  // A correction whose weighted mean square is at most this ends the iteration, and is not made.
  Real negligible;
  // The elements from this one on are mere guesses, and are moved where g has no value or no slope.
  size_t first_guess;
  // Whether g may be unbounded between two values. If this is given, the iteration keeps to the guess's side
  // of every pole, and crosses one only if it finds no solution there.
  std::function<Bool(const Vec& from, const Vec& to)> may_pass_pole;
};

// Leaves the last iterate in `y`, and tells whether it is a solution.
Bool solve_newton(const VecVar& y, const NonlinearSystem& system);

}  // namespace odec::numerics
