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

Choice with_expected_work(Choice choice, const PilotRun& pilot, double rtol) {
  if (!pilot.lu_operations || pilot.covered <= 0) return choice;
  // A run that an explicit method finds stiff does not stay with it for long.
  const double per_pilot_step = std::max(0.2 * std::pow(rtol, -1.0 / choice.method.order), 1.0);
  choice.steps = per_pilot_step * pilot.reaches.size() / pilot.covered;
  if (choice.method.is_implicit()) choice.lu_operations = *pilot.lu_operations;
  return choice;
}

Method named_method(std::string_view name, const derive::Problem& problem, kernel::Type real, double rtol) {
  if (name == "euler" && !problem.noises.empty()) name = "euler_maruyama";
  Method method = name == "taylor" ? cheapest_taylor_method(problem, real, rtol) : find_method(name);
  check_suits(method, problem);
  return method;
}

Choice automatic_choice(const derive::Problem& problem, kernel::Type real, const Expectations& expectations) {
  if (!problem.noises.empty()) return {named_method(noise_method, problem, real, expectations.rtol)};
  if (expectations.is_never_solved)
    return {find_method(problem.has_constraints() ? one_step_method : "tsit5")};
  const Processor processor = expectations.may_use_gpu ? Processor::gpu : Processor::cpu;
  const Method implicit = stiff_method(problem, processor);
  if (problem.has_constraints()) return {implicit};
  // A pilot run has no past. A series would have to follow the past one step at a time.
  if (!problem.delays.empty()) return {find_method(expectations.rtol < 1e-8 ? "vern7" : "tsit5"), implicit};
  const PilotRun pilot = expectations.duration ? make_pilot_run(problem, *expectations.duration) : PilotRun{};
  // Where the cost model's implicit method wins, a cheaper one does too.
  const Method method =
      starts_plainly_stiff(problem, pilot)
          ? implicit
          : cheapest_method(problem, real, processor, expectations.rtol, pilot, find_method(one_step_method));
  return with_expected_work(
      method.is_implicit() ? Choice{for_tolerance(implicit, expectations.rtol)} : Choice{method, implicit},
      pilot, expectations.rtol);
}

}  // namespace

Choice choose_method(std::string_view name, const derive::Problem& problem, kernel::Type real,
                     const Expectations& expectations) {
  if (name == "auto") return automatic_choice(problem, real, expectations);
  return {named_method(name, problem, real, expectations.rtol)};
}

// Interpreting takes about 4 ns for each operation that is counted here. Compiling takes 80 ms, and more with
// the cost of a step until its code is loops. A wrong guess costs little, since the interpreter gives up.
bool is_brief(const Choice& choice, double step_cost, size_t variables) {
  constexpr double least_budget = 5e6, most_budget = 1e8, steps_in_budget = 2000, guessed_steps = 300;
  const double cost = step_cost + choice.lu_operations;
  const double budget = kernel::Layout().is_rolled(variables)
                            ? most_budget / 4
                            : std::clamp(steps_in_budget * cost, least_budget, most_budget);
  return choice.steps.value_or(guessed_steps) * cost < budget;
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
