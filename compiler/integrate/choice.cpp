#include "compiler/integrate/choice.h"

#include <fmt/format.h>

#include "compiler/derive/step_formulas.h"
#include "compiler/integrate/cost_model.h"
#include "compiler/support/errors.h"

namespace odec::integrate {
namespace {

constexpr std::string_view stiff_method = "rodas5p", noise_method = "sriw1";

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

}  // namespace

Choice choose_method(std::string_view name, const derive::Problem& problem, kernel::Type real,
                     const Expectations& expectations) {
  if (name == "auto") {
    if (!problem.noises.empty()) return choose_method(noise_method, problem, real, expectations);
    const Method implicit = find_method(stiff_method);
    if (problem.has_constraints()) return {implicit};
    // A pilot run has no past. A series would have to follow the past one step at a time.
    if (!problem.delays.empty()) return {find_method(expectations.rtol < 1e-8 ? "vern7" : "tsit5"), implicit};
    const PilotRun pilot =
        expectations.duration ? make_pilot_run(problem, *expectations.duration) : PilotRun{};
    const Processor processor = expectations.may_use_gpu ? Processor::gpu : Processor::cpu;
    const Method method = cheapest_method(problem, real, processor, expectations.rtol, pilot, implicit);
    return {method, method.is_implicit() ? std::nullopt : std::optional(implicit)};
  }
  if (name == "euler" && !problem.noises.empty()) name = "euler_maruyama";
  Method method =
      name == "taylor" ? cheapest_taylor_method(problem, real, expectations.rtol) : find_method(name);
  check_suits(method, problem);
  return {method};
}

Controller default_controller(const Method& method) {
  return method.is_implicit() ? Controller::predictive : Controller::pi;
}

}  // namespace odec::integrate
