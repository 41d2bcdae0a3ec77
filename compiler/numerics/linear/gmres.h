#pragma once

#include <memory>

#include "compiler/numerics/linear/linear_solver.h"

namespace odec::numerics {

// Restarted GMRES (Saad and Schultz, 1986), in real numbers. It never forms J, and needs only its products.
// The preconditioner acts from the right, so the residual that is minimised and tested is the true one.
//
// A solve that does not converge gives NaN.
class Gmres final : public LinearSolver {
 public:
  struct System {
    size_t size;
    size_t shifted_rows;
    // Where the vector that `setup` is given has y, followed by t.
    size_t point_offset;
    std::function<Vec(Real t, const Vec& y, const Vec& v)> product;  // J(t, y)·v
  };
  Gmres(Builder& builder, Type type, System system, std::unique_ptr<LinearSolver> preconditioner);

  // Solves go on to within rounding, unless `aim` follows.
  Bool setup(const Vec& jacobian, const Shift& shift, Bool regularises) override;
  void aim(const Aim& aim) override;

 private:
  struct Cycle;
  std::vector<Vec> solve_parts(const std::vector<Vec>& right_side) const override;
  void extend(const Cycle& cycle, Int j) const;

  System system_;
  std::unique_ptr<LinearSolver> preconditioner_;
  VecVar y_;
  VecVar weights_;
  Var<Real> t_;
  Var<Real> shift_;
  Var<Real> tolerance_;
  Var<Real> reduction_;
};

}  // namespace odec::numerics
