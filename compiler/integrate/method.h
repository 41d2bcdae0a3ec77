// An integration method, as read from stdlib/methods. docs/architecture.md describes the files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace odec::integrate {

enum class Family {
  explicit_rk,
  rosenbrock,
  dirk,
  collocation,
  bdf,
  taylor,
  rush_larsen,
  ito_taylor,
  stochastic_rk
};
inline constexpr std::string_view family_names[] = {"explicit",    "rosenbrock", "dirk",
                                                    "collocation", "bdf",        "taylor",
                                                    "rush_larsen", "ito_taylor", "stochastic_rk"};

// How a method may solve its linear systems.
enum class LinearAlgebra { lu, gmres, either };

// A short row stands for one that goes on with zeros.
using Weights = std::vector<double>;
using Matrix = std::vector<Weights>;

struct Method {
  std::string name;
  std::string description;
  Family family = Family::explicit_rk;
  int order = 0;
  int error_order = 0;   // the error estimate shrinks as h^(error_order + 1); 0 where there is none
  double stability = 0;  // of an explicit method: the longest stable step for y' = -y

  Weights c;
  Matrix a;
  Weights b;
  Weights error;
  Weights coarse_error;

  struct Dense {
    int order = 0;
    Weights c;  // of extra stages
    Matrix a;
    Matrix weights;  // for θ, θ², …
  } dense;

  // Rosenbrock methods.
  double gamma = 0;
  Matrix coupling;
  Weights d;

  // Collocation methods.
  Matrix transform;
  Matrix inverse_transform;
  double real_eigenvalue = 0;  // 0 where there is none
  Matrix complex_eigenvalues;
  Weights advance;

  // Backward differentiation formulas. `order` is the highest.
  Weights kappa;  // for each order
  LinearAlgebra linear_algebra = LinearAlgebra::lu;

  // Stochastic Runge-Kutta methods; `c`, `a` and `b` are the drift's.
  struct NoiseTableau {
    Weights c;
    Matrix a;
    Matrix in_drift_stages;
    Matrix in_noise_stages;
    Matrix weights;  // for each stage, of the four Itô integrals
  } noise;

  // How many of its steps sample the right-hand side as densely, and damp as little, as one Runge-Kutta step.
  double steps_per_runge_kutta_step() const { return family == Family::bdf ? 4 : 1; }
  // At least that of its dense output. A Taylor step has one term more than its series.
  size_t dense_degree() const {
    return family == Family::taylor ? order + 1 : dense.weights.empty() ? order : dense.weights.size();
  }
  bool is_stochastic() const { return family == Family::ito_taylor || family == Family::stochastic_rk; }
  bool is_adaptive() const { return error_order > 0; }
  bool is_implicit() const {
    return family == Family::rosenbrock || family == Family::dirk || family == Family::collocation ||
           family == Family::bdf;
  }
  // Whether a step ends on its last stage, so that it satisfies the constraints there.
  bool handles_constraints() const {
    return family == Family::rosenbrock || family == Family::bdf || (is_implicit() && c.back() == 1);
  }
};

std::vector<std::string> method_names();

// Throws UserError if there is none of that name. Plain "taylor" has order 0, for the caller to choose.
Method find_method(std::string_view name);
Method taylor_method(int order);

}  // namespace odec::integrate
