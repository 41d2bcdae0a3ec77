#pragma once

#include "compiler/integrate/control/tolerance.h"
#include "compiler/numerics/lu.h"

namespace odec::integrate {

// Keeps a run on its constraints.
class DaeInitialiser {
 public:
  DaeInitialiser(Run& run, const Tolerance& tolerance);

  // Moves the differential variables onto the invariants and then solves for the algebraic ones, from however
  // poor a guess. Tells whether that worked.
  Bool initialise();
  // Takes out the drift of one step.
  void project();

 private:
  // Equations, and the matrix of Newton's method for them.
  struct System {
    System(Run& run, const std::vector<Expr>& residuals, const std::vector<symbolic::MatrixEntry>& matrix,
           const std::vector<Expr>& multipliers, const std::vector<Expr>& change);
    Lu factor(Run& run, const Vec& y) const;
    // What brings the residuals at `y` to 0, to first order.
    Vec correction(Run& run, const Lu& lu, const Vec& y) const;

    LuPlan plan;
    Formula matrix;
    Formula residuals;
    Formula change;  // of all variables, from the solution of the linear system
  };
  Bool solve(const System& system);
  Bool is_negligible(Real size) const;
  void nudge_guesses();

  Run& run_;
  const Tolerance& tolerance_;
  std::optional<System> projection_;
  std::optional<System> algebraic_;
};

}  // namespace odec::integrate
