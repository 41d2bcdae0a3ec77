// The thresholds are where forecasts for an H100 cross.
#include "compiler/integrate/implicit_layout.h"

#include "compiler/numerics/formula.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {

// The loop of stages evaluates f and the Jacobian as one formula, whose code must be straight for the later
// stages to skip the Jacobian.
kernel::Layout implicit_gpu_layout(const Method& method, const derive::Problem& problem) {
  constexpr size_t most_variables = 128, most_outputs = 2048, most_operations = 24000;
  // Unrolled, more would be far beyond the 32 KiB of code that the nearest cache holds.
  constexpr double most_unrolled_stage_operations = 2500;
  // With more, unrolled stages are spilled as often as a loop loads them.
  constexpr size_t most_variables_unrolled = 44;
  // Even from the farthest cache, an instruction comes sooner than the operand that a loop would load.
  constexpr size_t most_unrolled_lu_operations = 12000;
  if (method.family != Family::rosenbrock || method.c.size() <= 2 ||
      problem.variables.size() > most_variables)
    return {};
  const auto cost_of = [&](const std::vector<symbolic::Expr>& outputs) {
    return numerics::evaluation_cost(outputs, problem.symbols(), problem.time).operations;
  };
  std::vector<symbolic::Expr> outputs = problem.equations();
  if (method.c.size() * cost_of(outputs) <= most_unrolled_stage_operations &&
      problem.variables.size() <= most_variables_unrolled)
    return {};
  for (const symbolic::MatrixEntry& entry : jacobian(problem.equations(), problem.symbols()))
    outputs.push_back(entry.value);
  if (2 * outputs.size() > most_outputs || 1.25 * cost_of(outputs) > most_operations) return {};
  return {.longest_unrolled_vector = most_outputs,
          .rolls_stages = true,
          .most_straight_operations = most_operations,
          .most_unrolled_lu_operations = most_unrolled_lu_operations};
}

}  // namespace odec::integrate
