// The linear systems of Newton's method and of implicit steps: (shift·M − J)·x = b, where J is a Jacobian and
// the mass matrix M is diagonal, with 1 for a differential variable and 0 for an algebraic one.
#pragma once

#include "compiler/numerics/vec.h"

namespace odec::numerics {

enum class Field { real, complex };

struct Shift {
  Real re;
  std::optional<Real> im;  // for Field::complex
};

// `setup` does the work that depends on the matrix alone, and any number of solves follow.
//
// A solver declares its storage where it is constructed, and what `setup` leaves there lasts as long as that
// region does. So one that is constructed outside the loop of steps keeps its factors from one attempt to the
// next, in each lane until that lane calls `setup` again. A method that factors in every attempt constructs
// its solver there, which frees the registers in between.
class LinearSolver {
 public:
  virtual ~LinearSolver() = default;

  // `jacobian` starts with the values of J's entries. Returns false if the matrix is too close to singular
  // for this solver, and another shift would help. With `regularises`, it then solves a nearby system
  // instead; without, its solutions are of no use.
  virtual Bool setup(const Vec& jacobian, const Shift& shift, Bool regularises) = 0;

  // An iterative solver needs no new `setup` for another matrix, and can stop early. A direct one ignores
  // this.
  struct Aim {
    Real t;  // with `y`, where the Jacobian is taken
    Vec y;
    Real shift;
    Vec weights;       // of the residual's elements
    Real tolerance;    // a solve may stop where their weighted root mean square is this,
    double reduction;  // or this share of the right side's
  };
  virtual void aim(const Aim& /*aim*/) {}

  Vec solve(const Vec& right_side) const { return solve_parts({right_side}).front(); }
  // The real and the imaginary part.
  std::pair<Vec, Vec> solve(const Vec& re, const Vec& im) const {
    const std::vector<Vec> parts = solve_parts({re, im});
    return {parts[0], parts[1]};
  }

 private:
  virtual std::vector<Vec> solve_parts(const std::vector<Vec>& right_side) const = 0;
};

}  // namespace odec::numerics
