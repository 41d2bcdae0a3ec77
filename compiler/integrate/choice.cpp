#include "compiler/integrate/choice.h"

#include <fmt/format.h>

#include <cmath>

#include "compiler/derive/step_formulas.h"
#include "compiler/integrate/stiff_choice.h"
#include "compiler/support/errors.h"

namespace odec::integrate {
namespace {

constexpr std::string_view noise_method = "sriw1";

// At a loose tolerance a lower order takes no more steps, and fewer stages in each.
Method for_tolerance(const Method& implicit, double rtol) {
  constexpr double loose = 2e-3;
  return implicit.name == one_step_method && rtol >= loose ? find_method("rodas4p") : implicit;
}

void check_suits(const Method& method, const derive::Problem& problem) {
  if (problem.has_constraints() && !problem.noises.empty())
    throw UserError("a model cannot have both noise and constraints");
  if (method.family == Family::ito_taylor && method.order > 1 && !has_separate_noises(problem))
    throw UserError(fmt::format("`{}` needs additive or diagonal noise; use auto", method.name));
  if (problem.has_constraints() && !method.handles_constraints())
    throw UserError(
        fmt::format("`{}` cannot solve a model with constraints; use auto, rodas5p or radau5", method.name));
  if (problem.noises.empty() == method.is_stochastic())
    throw UserError(fmt::format(problem.noises.empty()
                                    ? fmt::runtime("`{}` is for models with noise")
                                    : fmt::runtime("`{}` cannot solve a model with noise; use auto"),
                                method.name));
}

// Interpreting takes about 4 ns for each operation that is counted here. Compiling takes 80 ms, and more with
// the cost of a step until its code is loops. A wrong guess costs little, since the interpreter gives up.
bool is_brief(const Method& method, const derive::Problem& problem, const PilotRun& pilot, double rtol) {
  constexpr double least_budget = 5e6, most_budget = 1e8, steps_in_budget = 2000, guessed_steps = 300;
  const double cost =
      step_cost(method, problem) + (method.is_implicit() ? pilot.lu_operations.value_or(0) : 0);
  const double per_pilot_step = std::max(0.2 * std::pow(rtol, -1.0 / method.order), 1.0);
  // A run that an explicit method finds stiff does not stay with it for long.
  const double steps = pilot.lu_operations && pilot.covered > 0
                           ? per_pilot_step * pilot.reaches.size() / pilot.covered
                           : guessed_steps;
  const bool is_large = kernel::Layout().is_rolled(problem.variables.size());
  return steps * cost <
         (is_large ? most_budget / 4 : std::clamp(steps_in_budget * cost, least_budget, most_budget));
}

Method named_method(std::string_view name, const derive::Problem& problem, kernel::Type real, double rtol) {
  if (name == "euler" && !problem.noises.empty()) name = "euler_maruyama";
  Method method = name == "taylor" ? cheapest_taylor_method(problem, real, rtol) : find_method(name);
  check_suits(method, problem);
  return method;
}

// Leaves its pilot run in `pilot`, if it makes one.
Choice automatic_choice(const derive::Problem& problem, kernel::Type real, const Expectations& expectations,
                        PilotRun& pilot) {
  if (!problem.noises.empty()) return {named_method(noise_method, problem, real, expectations.rtol)};
  if (expectations.is_never_solved)
    return {find_method(problem.has_constraints() ? one_step_method : "tsit5")};
  const Processor processor = expectations.may_use_gpu ? Processor::gpu : Processor::cpu;
  const Method implicit = stiff_method(problem, processor);
  if (problem.has_constraints()) return {implicit};
  // A pilot run has no past. A series would have to follow the past one step at a time.
  if (!problem.delays.empty()) return {find_method(expectations.rtol < 1e-8 ? "vern7" : "tsit5"), implicit};
  if (expectations.duration) pilot = make_pilot_run(problem, *expectations.duration);
  // Where the cost model's implicit method wins, a cheaper one does too.
  const Method method =
      starts_plainly_stiff(problem, pilot)
          ? implicit
          : cheapest_method(problem, real, processor, expectations.rtol, pilot, find_method(one_step_method));
  return method.is_implicit() ? Choice{for_tolerance(implicit, expectations.rtol)} : Choice{method, implicit};
}

}  // namespace

Choice choose_method(std::string_view name, const derive::Problem& problem, kernel::Type real,
                     const Expectations& expectations) {
  PilotRun pilot;
  Choice choice = name == "auto" ? automatic_choice(problem, real, expectations, pilot)
                                 : Choice{named_method(name, problem, real, expectations.rtol)};
  choice.is_brief = expectations.job_size == abi::JobSize::single &&
                    is_brief(choice.method, problem, pilot, expectations.rtol);
  return choice;
}

// The lanes of a large model would crowd one another out of the cache, and those of a multistep method would
// wait for one another's factorisations.
bool takes_one_lane(const Method& method, const derive::Problem& problem, const Expectations& expectations) {
  constexpr size_t most_variables = 1500, most_multistep_variables = 64;
  return expectations.job_size != abi::JobSize::batch ||
         problem.variables.size() >
             (method.family == Family::bdf ? most_multistep_variables : most_variables);
}

}  // namespace odec::integrate
