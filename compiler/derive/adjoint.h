// The formulas of reverse mode. For an objective
//   G = φ(y(T), p) + ∫ g(t, y, p) dt + Σ r(tᵢ, y(tᵢ), p)
// the costates λ(t) = ∂G/∂y(t) start from ∂φ/∂y at the end, and go back in time by
//   −λ' = ∂H/∂y,   H = λ·f + g.
// The gradient is ∫ ∂H/∂p dt, plus what the instants add at which λ jumps. Each such jump is the transpose of
// what a tangent goes through there; see saltation.h.
#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// What an instant does. All formulas read the costates from before it.
struct AdjointJump {
  std::vector<size_t> costates;  // that get new values
  std::vector<size_t> names;     // whose derivatives gain something
  std::vector<Expr> values;      // for both, in that order
};

struct Adjoint {
  // A summary that the objective reads.
  struct Operand {
    size_t summary;
    Expr value;
    // Of one that sums over the rows of a table: how many count, a row's cells, and what it does.
    Expr rows;
    std::vector<Expr> cells;
    AdjointJump row;
  };

  std::string objective;
  bool is_summary = false;
  std::vector<Operand> operands;
  Expr is_recording;  // 1 or 0; a factor of g
  bool has_integrand = false;

  // One for each variable, and last the objective's derivative by the time of the present jump.
  std::vector<Expr> costates;
  std::vector<Expr> rates;       // ∂H/∂y
  std::vector<Expr> integrands;  // ∂H/∂p
  // A few sums of the integrands, which tell whether a quadrature rule resolves them, at a fraction of their
  // cost.
  std::vector<Expr> probes;
  // Only in the backward problem: the integrands once more, as formulas of `symbols`. The by-products are
  // the values of those, which are cheap to compute along with the rates, followed by the probes.
  struct Factored {
    std::vector<Expr> integrands;
    std::vector<Expr> symbols;
    std::vector<Expr> by_products;
  } factored;

  AdjointJump end;
  AdjointJump after_jump;
  std::vector<AdjointJump> events;
  AdjointJump before_jump;
  AdjointJump start;

  std::vector<Expr*> expressions();
};

// What reverse mode cannot do in this problem, or else nothing. Without a name, the costates at the end are
// given.
std::string_view obstacle_to_reverse_mode(const Problem& problem, const std::string& name, bool is_summary);

// Sets `problem.adjoint`. The perturbations then become 0.
void add_adjoint(Problem& problem, const std::string& name, bool is_summary);

// The costates' equations within one step of the solution, whose dense output has this degree. Its time
// counts back from the end of that step. Its `forward_step` has the times
//   the step's end,  θ there,  1 over the step's length,
// and the coefficients
//   those of the dense output, the lowest first;  `is_recording`;  each operand's value and rows.
Problem backward_problem(const Problem& problem, size_t degree);

}  // namespace odec::derive
