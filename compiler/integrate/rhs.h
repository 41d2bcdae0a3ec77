#pragma once

#include "compiler/integrate/step_matrix.h"

namespace odec::integrate {

// The right-hand side of M·y' = f(t, y), with its derivatives. The mass matrix M is diagonal: 1 for a
// differential variable and 0 for an algebraic one. Modes, inputs and doses enter as the run's discrete
// variables, so f is smooth within a step. Of an SDE, f is the drift.
//
// A kernel has one, for its stepper and all else, with the parts that its method needs.
class RightHandSide {
 public:
  // `by_products` are further values that an explicit Runge-Kutta method is to report from each stage.
  explicit RightHandSide(Run& run, std::span<const Expr> by_products = {});

  Vec operator()(Real t, const Vec& y) const { return scaled(unscaled(t, y)); }
  // A formula for f followed by `more`, which share their subexpressions.
  Formula followed_by(std::span<const Expr> more, Formula::Signature signature) const;
  // A formula of y and a direction v, for rare use: f followed by the Jacobian-vector product J·v.
  // It is made when a constructor first asks for it.
  const Formula& followed_by_product() const;

  // With a fixed explicit step, a rate's literal factor joins the step's length once instead of each slope:
  // f[i] = factors[i]*unscaled[i]. There are no factors otherwise.
  Vec unscaled(Real t, const Vec& y) const { return evaluate(t, y).unscaled; }
  struct Evaluation {
    Vec unscaled;
    Vec by_products;
  };
  Evaluation evaluate(Real t, const Vec& y) const;
  size_t count_by_products() const { return by_products_; }
  Vec scaled(const Vec& slope) const;
  const std::vector<double>& factors() const { return factors_; }

  // The equations of second order: positions[k]' = velocities[k]. Only unrolled vectors have any.
  const std::vector<size_t>& positions() const { return positions_; }
  const std::vector<size_t>& velocities() const { return velocities_; }

  Bool is_differential(Int i) const;
  // base + M*scale*(the sum of weights[i]*terms[i])
  Vec add_mass_times(const Vec& base, Real scale, std::span<const double> weights,
                     std::span<const Vec> terms) const;

  // For an implicit method.
  struct Linearisation {
    Vec jacobian;  // for LinearSolver::setup
    Vec f;
    std::optional<Vec> time_derivative;  // unless f does not depend on time
  };
  Linearisation linearise(Real t, const Vec& y) const;
  std::unique_ptr<LinearSolver> make_linear_solver(Field field = Field::real) const {
    return matrix_->make_solver(field);
  }
  const StepMatrix& step_matrix() const { return *matrix_; }

 private:
  void find_second_order_equations();
  std::vector<Expr> split_off_factors();
  void prepare_linearisation();

  Run& run_;
  size_t size_;
  size_t by_products_;
  std::vector<size_t> positions_;
  std::vector<size_t> velocities_;
  std::vector<double> factors_;
  std::optional<Formula> f_;
  mutable std::optional<Formula> f_and_product_;
  size_t entries_ = 0;  // of the Jacobian
  std::optional<StepMatrix> matrix_;
  std::optional<Formula> linearisation_;
};

}  // namespace odec::integrate
