#pragma once

#include "compiler/integrate/control/tolerance.h"
#include "compiler/numerics/linear/lu_plan.h"
#include "compiler/numerics/newton.h"

namespace odec::integrate {

// Consistent initialisation of a DAE y' = f(t, y, z), 0 = g(t, y, z), and projection onto the invariants
// c(t, y) = 0 that index reduction left. Both are Newton iterations:
//   z ← z − (∂g/∂z)⁻¹·g,   y ← y − Cᵀ·(C·Cᵀ)⁻¹·c with C = ∂c/∂y.
// The second is the shortest move that meets the invariants (Hairer and Wanner, VII.2).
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
  struct Equations {
    Equations(Run& run, const std::vector<Expr>& residuals, const std::vector<symbolic::MatrixEntry>& matrix,
              const std::vector<Expr>& multipliers, const std::vector<Expr>& change);

    LuPlan plan;
    Formula matrix;
    Formula residuals;
    Formula change;  // of all variables, from the solution of the linear system
    std::optional<Formula>
        bounds;  // of the residuals, from those of the variables; only if they can have poles
  };
  NonlinearSystem system_of(const Equations& equations) const;

  Run& run_;
  const Tolerance& tolerance_;
  std::optional<Equations> projection_;
  std::optional<Equations> algebraic_;
};

}  // namespace odec::integrate
