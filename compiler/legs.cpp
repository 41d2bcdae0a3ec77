#include "compiler/legs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "compiler/derive/adjoint.h"
#include "compiler/derive/gradient.h"
#include "compiler/integrate/steady/handover.h"
#include "compiler/model/delays.h"
#include "compiler/support/errors.h"
#include "runtime/abi/steady_state.h"

namespace odec {
namespace {

using derive::GradientMode;
using integrate::Leg;

// A slow mode magnifies the error of one period by the number of periods that it takes to decay.
constexpr double share_of_rtol_in_periods = 0.01;

void check_can_be_steady(const model::Model& model, const CompileOptions& options, std::string_view flag) {
  const auto refuse = [&](std::string_view what) {
    throw UserError(fmt::format("{} cannot find a steady state {}; give a finite time", flag, what));
  };
  if (!model.noises.empty()) refuse("of a model with noise");
  if (has_delays(model) ||
      std::ranges::any_of(model.events, [](const auto& event) { return bool(event.delay); }))
    refuse("of a model with delays");
  if (model.schedule.is_backward) refuse("in backward time");
  if (!options.choices.covariates.empty()) refuse("while covariates change");
}

void leave_out(CompileOptions& options, abi::Feature feature) {
  options.without.emplace_back(abi::feature_names[std::to_underlying(feature)]);
}

void record_only_final_values(model::Model& model, CompileOptions& options) {
  model.summaries.clear();
  model.observations.clear();
  model.observing = model::Observing::none;
  model.schedule = {.start = model.schedule.start};
  leave_out(options, abi::Feature::series);
}

// Only steps that can grow without bound come to rest, so no other method or limit on them is of use.
void seek_rest(model::Model& model, CompileOptions& options) {
  std::erase_if(model.events, [](const model::Event& event) { return !event.condition; });
  model.dose_rules.clear();
  options.choices.dosed.clear();
  options.choices.records = derive::Records::none;
  options.choices.holds_time = true;
  options.expectations.duration.reset();
  leave_out(options, abi::Feature::step_options);
  if (options.method == "auto") return;
  const integrate::Method method = integrate::find_method(options.method);
  if (!method.is_implicit() || !method.is_adaptive()) options.method = "auto";
}

void check_only_final_values(const model::Request& request) {
  if (!abi::is_until_steady(request.warmup) && !(request.warmup.empty() && request.warmup_set.empty()))
    throw UserError("--duration inf holds time, so its --warmup must be inf or periodic(P)");
  if (!request.summaries.empty() ||
      request.observing.value_or(model::Observing::none) != model::Observing::none)
    throw UserError(
        "--duration inf gives final values, and no summaries or observations; --save adds a formula to them");
}

// The variables that both problems have, as places in each.
std::pair<std::vector<size_t>, std::vector<size_t>> shared_variables(const derive::Problem& first,
                                                                     const derive::Problem& second) {
  std::map<std::string_view, size_t> places;
  for (size_t i = 0; i < second.variables.size(); ++i) places.emplace(second.variables[i].name, i);
  std::pair<std::vector<size_t>, std::vector<size_t>> shared;
  for (size_t i = 0; i < first.variables.size(); ++i) {
    if (!places.contains(first.variables[i].name)) continue;
    shared.first.push_back(i);
    shared.second.push_back(places.at(first.variables[i].name));
  }
  return shared;
}

// The gradient's columns follow all others of their table.
void place_gradient(const derive::Problem& problem, Leg& leg) {
  leg.gradient_is_of_summary = problem.adjoint->is_summary;
  leg.gradient_column = leg.gradient_is_of_summary ? 0 : problem.final.size();
  for (const derive::Summary& summary : problem.summaries)
    if (leg.gradient_is_of_summary && !summary.is_hidden) leg.gradient_column += value_names(summary).size();
}

}  // namespace

model::Request request_for_model(model::Request request) {
  if (abi::period_of(request.duration))
    throw UserError("periodic(P) is a --warmup; give the --duration that is to be recorded after it");
  if (request.duration == abi::until_rest) request.duration = "0";
  if (request.warmup == abi::until_rest) request.warmup = "0";
  if (const auto period = abi::period_of(request.warmup)) request.warmup = std::string(*period);
  return request;
}

Legs::Legs(model::Model& model, const CompileOptions& options) : options_(options) {
  const model::Request& request = options.request;
  if (abi::is_until_steady(request.warmup)) {
    check_can_be_steady(model, options, "--warmup");
    const symbolic::Expr period = abi::period_of(request.warmup) ? model.schedule.warmup : symbolic::Expr();
    model.schedule.warmup = {};
    Warmup& warmup =
        warmup_.emplace(Warmup{model, options, period ? Leg::Until::periodic : Leg::Until::rest});
    model.warmup_values.clear();
    record_only_final_values(warmup.model, warmup.options);
    leave_out(warmup.options, abi::Feature::event_log);
    warmup.model.saved.clear();
    warmup.model.schedule.duration = period;
    warmup.options.choices.is_warmup = true;
    warmup.options.choices.gradient.clear();
    if (!period) seek_rest(warmup.model, warmup.options);
    if (period && period.constant() && !(*period.constant() > 0))
      throw UserError("--warmup: the period must be positive");
    if (period && options.choices.gradient_mode == GradientMode::reverse)
      throw UserError("reverse mode cannot do a periodic warm-up; leave out --gradient-mode");
    if (period) options_.choices.gradient_mode = GradientMode::forward;
  }
  if (request.duration != abi::until_rest) return;
  check_can_be_steady(model, options, "--duration");
  check_only_final_values(request);
  until_ = Leg::Until::rest;
  record_only_final_values(model, options_);
  seek_rest(model, options_);
}

void Legs::add_warmup(CompilePlan& plan) const {
  CompileOptions options = warmup_->options;
  options.choices.gradient_mode = plan.problem.adjoint ? GradientMode::reverse : GradientMode::forward;
  const auto problem =
      std::make_shared<derive::Problem>(derive_problem(warmup_->model, derivation_choices(options)));
  Leg leg = plan.passes.front().config.leg;
  leg.role = Leg::Role::warmup;
  leg.until = warmup_->until;
  if (leg.until == Leg::Until::periodic) {
    const symbolic::Expr period = problem->schedule.duration;
    problem->requirements.push_back(apply(symbolic::Op::less, problem->graph->constant(0), period));
    if (options.real() == kernel::Type::f64) leg.share_of_rtol = share_of_rtol_in_periods;
    options.expectations.rtol *= leg.share_of_rtol;
    const double usual = value_by_default(*problem, period);
    options.expectations.duration = usual > 0 ? std::optional(usual) : std::nullopt;
  }

  auto [left, taken] = shared_variables(*problem, plan.problem);
  plan.handover = integrate::Handover::first_value + left.size();
  leg.handed = std::move(left);
  for (PassPlan& pass : plan.passes) {
    pass.config.leg.role = Leg::Role::after_warmup;
    pass.config.leg.handed = taken;
  }
  for (PassPlan pass : plan_passes(warmup_->model, *problem, options)) {
    pass.name = pass.name.empty() ? "warmup" : "warmup-" + pass.name;
    pass.config.leg = leg;
    if (!pass.problem) pass.problem = problem;
    plan.passes.push_back(pass);
    if (!problem->adjoint) continue;
    pass.name += "-in-reverse";
    pass.config.leg.role = Leg::Role::warmup_in_reverse;
    plan.passes.push_back(pass);
  }
}

// The same legs once more, for the runs that reverse mode cannot do. Their problems are derived only if they
// are to be compiled, so the room that they need is a bound.
void Legs::add_forward_mode(CompilePlan& plan) const {
  const std::string name = "forward";
  const size_t names = plan.problem.perturbations.size();
  if (warmup_) plan.handover += names * (plan.handover - integrate::Handover::first_value);
  for (const derive::Summary& summary : plan.problem.summaries)
    plan.hidden_derivatives += names * summary.symbols.size();

  const auto derive = [&](const model::Model& model, const CompileOptions& options) {
    derive::Choices choices = derivation_choices(options);
    choices.gradient_mode = GradientMode::forward;
    choices.slides = true;
    return std::make_shared<derive::Problem>(derive_problem(model, choices));
  };
  const bool is_compiled = compiles_later_passes(options_, name);
  const auto run = is_compiled ? derive(plan.model, options_) : nullptr;
  const auto warmup = is_compiled && warmup_ ? derive(warmup_->model, warmup_->options) : nullptr;
  std::vector<size_t> left, taken;
  if (warmup) std::tie(left, taken) = shared_variables(*warmup, *run);

  std::vector<PassPlan> of_warmup, of_run;
  for (PassPlan& in_reverse : plan.passes) {
    PassPlan pass = in_reverse;
    in_reverse.config.marks.insert(integrate::left_to_forward_mode);
    Leg& leg = pass.config.leg;
    if (leg.role == Leg::Role::warmup_in_reverse) continue;
    pass.name = pass.name.empty() ? name : name + "-" + pass.name;
    pass.problem = leg.is_warmup() ? warmup : run;
    pass.config.takes = pass.config.takes.value_or(integrate::left_to_forward_mode);
    if (leg.is_warmup()) pass.config.marks.insert(integrate::left_to_forward_mode);
    leg.handed = leg.is_warmup() ? left : taken;
    leg.replaces_reverse_mode = true;
    (leg.is_warmup() ? of_warmup : of_run).push_back(pass);
  }
  plan.passes.append_range(of_warmup);
  plan.passes.append_range(of_run);
}

void Legs::complete(CompilePlan& plan) const {
  for (PassPlan& pass : plan.passes) {
    pass.config.leg.until = until_;
    if (plan.problem.adjoint) place_gradient(plan.problem, pass.config.leg);
  }
  if (warmup_) add_warmup(plan);
  const auto may_need_it = [&](const PassPlan& pass) { return may_need_forward_mode(plan.problem_of(pass)); };
  if (std::ranges::any_of(plan.passes, may_need_it)) add_forward_mode(plan);
}

}  // namespace odec
