#pragma once

#include "compiler/integrate/run.h"
#include "compiler/numerics/linear/linear_solver.h"
#include "compiler/numerics/linear/lu_plan.h"
#include "compiler/symbolic/border.h"

namespace odec::integrate {

// The matrix shift·M − J of an implicit method's steps, and the choice of a solver for it: sparse LU, or
// where the method allows and that is cheaper, GMRES with ILU(0) as its preconditioner.
class StepMatrix {
 public:
  explicit StepMatrix(Run& run);

  // What LinearSolver::setup takes, as expressions of time and the variables.
  std::vector<Expr> setup_values() const;
  std::vector<Expr> diagonal() const;  // of J, without what passes through its border

  std::unique_ptr<LinearSolver> make_solver(Field field) const;
  bool is_iterative() const { return product_.has_value(); }
  // How many solves take as long as one `setup`.
  double solves_per_setup() const { return plan_->factor_cost / plan_->solve_cost; }

 private:
  LuPlan plan(Factorisation factorisation) const;
  void prepare_iteration();

  Run& run_;
  symbolic::BorderedJacobian jacobian_;
  std::optional<LuPlan> plan_;
  mutable std::optional<LuPlan> complex_plan_;
  std::optional<Formula> product_;  // J·v
};

// Whether products with matrices would give J so many entries that it is better left unformed.
bool is_too_dense_to_form(const derive::Problem& problem);

struct DirectionalDerivative {
  std::vector<Expr> direction;  // symbols for v
  std::vector<Expr> product;    // J·v
};
DirectionalDerivative jacobian_times_vector(const derive::Problem& problem);

}  // namespace odec::integrate
