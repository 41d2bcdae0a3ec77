// The thresholds are where forecasts for an H100 cross.
#include "compiler/integrate/implicit_layout.h"

#include "compiler/numerics/formula.h"
#include "compiler/symbolic/derivative.h"

namespace odec::integrate {
namespace {

// What a loop of stages can hold. It evaluates f and the Jacobian as one formula, whose code must be straight
// for the later stages to skip the Jacobian.
constexpr size_t most_looped_variables = 128, most_looped_outputs = 2048, most_looped_operations = 24000;

bool should_roll_stages(const Method& method, const derive::Problem& problem) {
  // Unrolled, more would be far beyond the 32 KiB of code that the nearest cache holds, or be spilled as
  // often as a loop loads them.
  constexpr double most_unrolled_operations = 2500;
  constexpr size_t most_unrolled_variables = 44;
  const size_t size = problem.variables.size();
  if (method.family != Family::rosenbrock || method.c.size() <= 2 || size > most_looped_variables)
    return false;
  const auto cost_of = [&](const std::vector<symbolic::Expr>& outputs) {
    return numerics::evaluation_cost(outputs, problem.symbols(), problem.time).operations;
  };
  std::vector<symbolic::Expr> outputs = problem.equations();
  if (size <= most_unrolled_variables && method.c.size() * cost_of(outputs) <= most_unrolled_operations)
    return false;
  for (const symbolic::MatrixEntry& entry : jacobian(problem.equations(), problem.symbols()))
    outputs.push_back(entry.value);
  return 2 * outputs.size() <= most_looped_outputs && 1.25 * cost_of(outputs) <= most_looped_operations;
}

}  // namespace

kernel::Layout implicit_gpu_layout(const Method& method, const derive::Problem& problem) {
  // Even from the farthest cache, an instruction comes sooner than the operand that a loop would load.
  constexpr size_t most_unrolled_lu_operations = 12000;
  // On arrays, longer straight code would spill a whole vector to the stack.
  constexpr size_t most_straight_lu_operations = 2400;
  // A thread waits for its loads, and a panel's zeros are loaded like any other entry.
  kernel::Layout layout{.most_straight_lu_operations = most_straight_lu_operations, .panel_speed = 1.5};
  if (!should_roll_stages(method, problem)) return layout;
  layout.longest_unrolled_vector = most_looped_outputs;
  layout.rolls_stages = true;
  layout.most_straight_operations = most_looped_operations;
  layout.most_unrolled_lu_operations = most_unrolled_lu_operations;
  return layout;
}

}  // namespace odec::integrate
