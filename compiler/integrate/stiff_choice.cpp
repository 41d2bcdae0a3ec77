#include "compiler/integrate/stiff_choice.h"

#include "compiler/integrate/step_matrix.h"
#include "compiler/symbolic/arrays.h"

namespace odec::integrate {
namespace {

constexpr std::string_view multistep_method = "bdf";

// Up to the first size a batch is faster with Rosenbrock steps, which keep the lanes in step. Above the
// second a multistep method is as good even where factoring is cheap, unless it has to start over again and
// again. Above the third it takes too long to find out, and the factors may not fit at all.
constexpr size_t most_small = 128, most_without_restarts = 1000, most_examined = 10000;

// For each step of Rodas5P with its one factorisation and eight solves, BDF takes about three steps at equal
// error, with these in all. A start at order 1 after each jump makes its work this many times more.
constexpr double bdf_factorisations = 0.35, bdf_solves = 6, bdf_evaluations = 9, restart_penalty = 2.5;
constexpr double bdf_vector_passes = 150, rosenbrock_vector_passes = 70, rosenbrock_stages = 8;

// But for a few that happen once, such as the start of a stimulus.
bool has_jumps(const derive::Problem& problem) {
  constexpr size_t few = 4;
  derive::Problem others = problem;
  if (others.time_switches.size() <= few)
    std::erase_if(others.time_switches, [](const derive::Switch& each) { return !each.is_floor; });
  return others.has_breakpoints() || !others.state_switches.empty();
}

bool is_multistep_cheaper(const derive::Problem& problem) {
  // The batch may be large, and then only a Rosenbrock method keeps the lanes of a vector in step.
  constexpr double least_gain = 1.3;
  const std::vector<Expr> equations = problem.equations();
  const symbolic::BorderedJacobian jacobian = symbolic::bordered_jacobian(equations, problem.symbols());
  const LuPlan plan(jacobian.size, problem.differential, jacobian.entries, Factorisation::supernodal);
  const auto size = static_cast<double>(equations.size());
  const auto evaluation = static_cast<double>(written_size(equations)) / 3;  // leaves and fused products
  const double rosenbrock = plan.factor_cost + rosenbrock_stages * (plan.solve_cost + evaluation) +
                            rosenbrock_vector_passes * size / loop_vector_length;
  const double bdf = bdf_factorisations * plan.factor_cost + bdf_solves * plan.solve_cost +
                     bdf_evaluations * evaluation + bdf_vector_passes * size / loop_vector_length;
  return !(rosenbrock < bdf * least_gain * (has_jumps(problem) ? restart_penalty / least_gain : 1));
}

bool suits_multistep(const derive::Problem& problem, Processor processor) {
  const size_t size = problem.variables.size();
  if (size <= most_small) return false;
  if (size > (has_jumps(problem) ? most_examined : most_without_restarts) || is_too_dense_to_form(problem))
    return true;
  // In a warp, some lane would factor in nearly every step.
  return processor == Processor::cpu && is_multistep_cheaper(problem);
}

}  // namespace

Method stiff_method(const derive::Problem& problem, Processor processor) {
  return find_method(suits_multistep(problem, processor) ? multistep_method : one_step_method);
}

// Jumps may keep the steps of any method short.
bool starts_plainly_stiff(const derive::Problem& problem, const PilotRun& pilot) {
  constexpr double many_decays = 3e4, least_separation = 10;
  return kernel::Layout().is_rolled(problem.variables.size()) && !has_jumps(problem) && pilot.covered < 1 &&
         pilot.decays_in_duration > many_decays && pilot.decays_in_time_scale > least_separation;
}

}  // namespace odec::integrate
