#include "compiler/describe.h"

#include <algorithm>
#include <ranges>

#include <utility>
#include "compiler/derive/gradient.h"
#include "compiler/model/assemble.h"

#include "compiler/integrate/delays/history.h"
#include "compiler/numerics/matrix_products.h"
#include "compiler/support/errors.h"
#include "compiler/symbolic/matrix.h"
#include "runtime/abi/matrices.h"

namespace odec {
namespace {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& things) {
  std::vector<std::string> names(things.size());
  std::ranges::transform(things, names.begin(), &Named::name);
  std::erase(names, "");
  return names;
}

ColumnGroup group_of(const auto& scalar) {
  ColumnGroup group{scalar.array.name, scalar.array.shape};
  if constexpr (requires { scalar.derivative; }) {
    group.derivative_of = scalar.derivative.output;
    group.by = scalar.derivative.by;
  }
  return group;
}

abi::Columns columns_of(const auto& scalars) {
  abi::ColumnsBuilder columns;
  for (const auto& scalar : scalars) columns.add(scalar.name, group_of(scalar));
  return std::move(columns).finish();
}

// The user's order may not be the array's, so the groups claim no shape.
abi::Columns sensitivity_columns(const derive::Problem& problem) {
  abi::ColumnsBuilder columns;
  for (const derive::Perturbation& by : problem.perturbations) columns.add(by.of.name, {by.of.array.name});
  return std::move(columns).finish();
}

// `peaks` and `troughs` take several columns: an array of times, one of values, and a count. A further group
// spans them all, under the summary's own name.
abi::Columns summary_columns(const derive::Problem& problem) {
  abi::ColumnsBuilder builder;
  std::vector<ColumnGroup> parts;
  std::int64_t offset = 0;
  for (const derive::Summary& summary : problem.summaries) {
    if (summary.is_hidden) continue;
    const std::vector<std::string> labels = value_names(summary);
    ColumnGroup group = group_of(summary);
    if (summary.kind == model::SummaryKind::lyapunov && summary.has_several_values()) {
      group = {summary.name, {std::ssize(labels)}};
    } else if (const std::int64_t extremes = std::ssize(labels) / 2; extremes > 0) {
      group = {group.name.empty() ? summary.name : group.name};
      parts.push_back({summary.name + ".time", {extremes}, offset});
      parts.push_back({summary.name + ".value", {extremes}, offset + extremes});
    }
    for (const std::string& label : labels) builder.add(label, group);
    offset += std::ssize(labels);
  }
  for (const derive::SavedValue& column : gradient_columns(problem, true))
    builder.add(column.name, group_of(column));
  abi::Columns columns = std::move(builder).finish();
  columns.groups.append_range(parts);
  return columns;
}

// The first pass's program lists all passes, and a later one's only itself.
std::vector<abi::Pass> list_passes(const CompilePlan& plan, const PassPlan& own) {
  const bool is_first = &own == &plan.passes.front();
  std::vector<abi::Pass> passes;
  if (is_first && plan.has_per_run_schedule()) passes.push_back({std::string(abi::schedule_kernel)});
  const auto goes_first = [](const integrate::Leg& leg) {
    return leg.role == integrate::Leg::Role::warmup && !leg.replaces_reverse_mode;
  };
  for (const bool is_early : {true, false})
    for (const PassPlan& pass : plan.passes)
      if ((is_first || &pass == &own) && is_early == goes_first(pass.config.leg))
        passes.push_back({std::string(abi::solve_kernel), pass.config.method.name,
                          std::string(integrate::family_names[static_cast<int>(pass.config.method.family)]),
                          pass.config.takes, &pass == &own ? "" : pass.name});
  return passes;
}

void describe_matrices(const symbolic::Graph& graph, abi::Manifest& manifest) {
  const std::vector<size_t> offsets = numerics::matrix_offsets(graph);
  for (size_t i = 0; const auto& matrix : graph.matrices)
    if (const auto offset = static_cast<std::int64_t>(offsets[i++]); !matrix->name.empty())
      manifest.matrices.push_back({matrix->name, static_cast<std::int64_t>(matrix->rows()),
                                   static_cast<std::int64_t>(matrix->columns), offset});
  manifest.matrix_bytes =
      static_cast<std::int64_t>(offsets.back()) * abi::matrix_entry_bytes(manifest.precision);
  if (std::cmp_greater(manifest.matrix_bytes, abi::program_file_limit))
    throw UserError("the model's matrices together take more than the limit of 256 MiB");
}

void describe_data(abi::Manifest& manifest, const CompilePlan& plan, const derive::Choices& choices) {
  const model::Model& model = plan.model;
  for (const model::Observation& observation : model.observations) {
    manifest.observed.push_back(observation.name);
    manifest.distributions.emplace_back(distribution_name(observation.distribution));
  }
  manifest.reads_observations = model.observing != model::Observing::none;
  manifest.predicts = model.observing == model::Observing::predictions;
  manifest.per_row = choices.per_row;
  for (const model::DoseRule& rule : model.dose_rules) {
    manifest.ruled.push_back(model.states[rule.state].name);
    if (rule.rate || rule.duration) manifest.infused.push_back(manifest.ruled.back());
  }
  manifest.has_regimen = plan.problem.regimen.is_used;
  manifest.records = records_names[static_cast<int>(plan.problem.regimen.records)];
  manifest.covariates = choices.covariates;
}

}  // namespace

std::string matrix_buffer(const symbolic::Graph& graph, const abi::Manifest& manifest) {
  std::string buffer(manifest.matrix_bytes, 0);
  const std::vector<size_t> offsets = numerics::matrix_offsets(graph);
  for (size_t i = 0; const auto& matrix : graph.matrices)
    abi::store_matrix(buffer, manifest.precision, offsets[i++], matrix->entries, matrix->columns);
  return buffer;
}

abi::Manifest describe(const CompilePlan& plan, const PassPlan& pass, const CompileOptions& options) {
  const derive::Problem& problem = plan.problem;
  const integrate::KernelConfig& config = pass.config;
  abi::Manifest manifest;
  manifest.name = plan.model.name;
  for (const auto& file : plan.model.files) manifest.sources.push_back({file->name, file->text});

  manifest.precision = options.precision;
  manifest.method = config.method.name;
  manifest.controller = integrate::controller_names[static_cast<int>(config.controller)];
  manifest.adaptive = config.method.is_adaptive();
  manifest.passes = list_passes(plan, pass);
  manifest.handover = static_cast<std::int64_t>(plan.handover);
  for (const abi::Feature feature : config.features)
    manifest.features.emplace_back(abi::feature_names[std::to_underlying(feature)]);
  manifest.step_cost = static_cast<std::int64_t>(config.step_cost);

  manifest.settable = columns_of(problem.settable);
  for (const derive::ModelValue& value : problem.settable)
    manifest.settable_values.push_back({value.is_state, value.default_value});
  manifest.constants = {plan.model.constants.begin(), plan.model.constants.end()};
  // The later passes use the first one's.
  if (&pass == &plan.passes.front()) describe_matrices(*plan.model.graph, manifest);
  manifest.folded = columns_of(problem.folded);
  manifest.sensitivities = sensitivity_columns(problem);
  manifest.is_continuable = options.choices.is_continuable;
  manifest.gradient = options.choices.gradient;
  if (!manifest.gradient.empty()) manifest.gradient_mode = problem.adjoint ? "reverse" : "forward";
  manifest.states = columns_of(plan.model.states);
  std::vector<derive::SavedValue> final = problem.final;
  std::ranges::move(gradient_columns(problem, false), std::back_inserter(final));
  manifest.final = columns_of(final);
  manifest.series = columns_of(problem.series);
  manifest.summaries = summary_columns(problem);
  manifest.hidden_summaries = static_cast<std::int64_t>(plan.hidden_derivatives);
  for (const derive::Summary& summary : problem.summaries)
    if (summary.is_hidden) manifest.hidden_summaries += std::ssize(value_names(summary));
  manifest.events = names_of(plan.model.events);
  manifest.inputs = names_of(plan.model.inputs);
  for (const symbolic::Expr state : problem.forcing.dosed) manifest.dosed.push_back(state.name());
  if (problem.holds_time) manifest.dosed = options.choices.dosed;  // and never given a dose
  manifest.data_files = problem.data_files();
  manifest.history_record_bytes = integrate::History::record_bytes(problem, config);
  describe_data(manifest, plan, options.choices);
  manifest.has_delayed_events = problem.has_delayed_events();
  manifest.warnings = plan.model.warnings;
  manifest.has_noise = !problem.noises.empty();

  manifest.start = options.request.start;
  manifest.warmup = options.request.warmup;
  manifest.duration = options.request.duration;
  manifest.warmup_set = options.request.warmup_set;
  manifest.save_every = options.request.save_every;
  manifest.summary_every = options.request.summary_every;
  manifest.sample_every = options.request.sample_every;
  manifest.is_backward = options.request.is_backward;
  manifest.default_start = plan.default_start;
  manifest.default_warmup = plan.default_warmup;
  manifest.default_duration = plan.default_duration;
  return manifest;
}

}  // namespace odec
