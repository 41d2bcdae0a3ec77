#include "compiler/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/import/load.h"
#include "compiler/integrate/cost_model.h"
#include "compiler/legs.h"
#include "compiler/numerics/vec.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "compiler/syntax/parse.h"

namespace odec {
namespace {

derive::Kinks kinks_for(const std::string& method_name) {
  if (method_name == "auto") return derive::Kinks::but_guards;
  const integrate::Method method = integrate::find_method(method_name);
  if (method.family == integrate::Family::taylor) return derive::Kinks::all_locked;
  return method.is_adaptive() ? derive::Kinks::but_guards : derive::Kinks::free;
}

// The same passes once more, for the runs that turn out to slide. Their problem is derived only if they are
// to be compiled.
void add_sliding_passes(std::vector<PassPlan>& passes, const model::Model& model,
                        const CompileOptions& options) {
  const std::string name = "sliding";
  std::vector<PassPlan> sliding = passes;
  for (PassPlan& pass : passes) pass.config.marks.insert(abi::Status::sliding);
  sliding.front().config.takes = abi::Status::sliding;
  derive::Choices choices = derivation_choices(options);
  choices.slides = true;
  const auto problem = compiles_later_passes(options, name)
                           ? std::make_shared<derive::Problem>(derive_problem(model, choices))
                           : nullptr;
  for (PassPlan& pass : sliding) {
    pass.name = pass.name.empty() ? name : name + "-" + pass.name;
    pass.problem = problem;
    passes.push_back(pass);
  }
}

}  // namespace

model::Model load_model(const CompileOptions& options) {
  const model::Request request = request_for_model(options.request);
  if (!options.reads_stdin) return importers::load_model_file(options.model, request);
  return importers::load_model({options.model, read_file("/dev/stdin", syntax::max_file_size)}, request);
}

void extract_default_times(CompilePlan& plan, const model::Request& request) {
  const auto extract = [](symbolic::Expr& time, const std::string& requested) {
    return time && requested.empty() ? std::exchange(time, {}).constant() : std::nullopt;
  };
  plan.default_start = extract(plan.model.schedule.start, request.start);
  plan.default_warmup = extract(plan.model.schedule.warmup, request.warmup);
  plan.default_duration = extract(plan.model.schedule.duration, request.duration);
}

derive::Choices derivation_choices(const CompileOptions& options) {
  derive::Choices choices = options.choices;
  choices.has_input_table = options.features().contains(abi::Feature::inputs);
  choices.kinks = kinks_for(options.method);
  choices.epsilon = numerics::epsilon(options.real());
  return choices;
}

std::vector<PassPlan> plan_passes(const model::Model& model, const derive::Problem& problem,
                                  const CompileOptions& options) {
  const auto with_method = [&](const integrate::Method& method) {
    return integrate::KernelConfig{method, options.step_controller(), options.real(), options.features(),
                                   step_cost(method, problem)};
  };
  integrate::Expectations expectations = options.expectations;
  expectations.may_use_gpu = std::ranges::contains(options.targets, "gpu");
  integrate::Choice choice = choose_method(options.method, problem, options.real(), expectations);
  // No explicit method comes to rest.
  if (problem.holds_time && choice.fallback) choice = {*choice.fallback};
  std::vector<PassPlan> passes{{"", with_method(choice.method)}};
  if (choice.fallback) {
    passes.front().config.marks.insert(abi::Status::stiff);
    passes.emplace_back("fallback", with_method(*choice.fallback)).config.takes = abi::Status::stiff;
  }
  for (PassPlan& pass : passes)
    if (!problem.delays.empty()) pass.config.marks.insert(abi::Status::history_full);
  const bool is_brief =
      expectations.job_size == abi::JobSize::single &&
      integrate::is_brief(choice, passes.front().config.step_cost, problem.variables.size());
  for (PassPlan& pass : passes) pass.config.is_brief = is_brief;
  if (problem.may_slide() && !problem.adjoint) add_sliding_passes(passes, model, options);
  return passes;
}

bool compiles_later_passes(const CompileOptions& options, std::string_view name) {
  return options.pass.empty() ? !options.defers_later_passes : options.pass.contains(name);
}

std::span<const PassPlan> passes_to_compile(const CompilePlan& plan, const CompileOptions& options) {
  if (options.pass.empty() && !options.defers_later_passes) return plan.passes;
  const auto named = std::ranges::find(plan.passes, options.pass, &PassPlan::name);
  if (named == plan.passes.end())
    throw UserError(fmt::format("--pass: this program has no pass `{}`; see --dump manifest", options.pass));
  return {named, 1};
}

}  // namespace odec
