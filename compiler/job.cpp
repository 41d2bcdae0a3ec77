#include "compiler/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "compiler/import/load.h"
#include "compiler/integrate/cost_model.h"
#include "compiler/integrate/observers/windows.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "compiler/syntax/parse.h"
#include "runtime/abi/targets.h"

namespace odec {
namespace {

size_t find_word(std::string_view flag, std::string_view word, std::span<const std::string_view> known) {
  const auto found = std::ranges::find(known, word);
  if (found == known.end())
    throw UserError(fmt::format("unknown {} `{}`; choose from {}", flag, word, fmt::join(known, ", ")));
  return found - known.begin();
}

std::set<abi::Feature> features_of(const CompileOptions& options) {
  std::set<abi::Feature> features;
  for (size_t i = 0; i < std::size(abi::feature_names); ++i) features.insert(static_cast<abi::Feature>(i));
  for (const std::string& name : options.without)
    features.erase(static_cast<abi::Feature>(find_word("--without", name, abi::feature_names)));
  return features;
}

// A time that the model's file gives, and the user does not, is only a default.
std::optional<double> take_default(symbolic::Expr& time, const std::string& requested) {
  return time && requested.empty() ? std::exchange(time, {}).constant() : std::nullopt;
}

derive::Kinks kinks_for(const std::string& method_name) {
  if (method_name == "auto") return derive::Kinks::where_few;
  const integrate::Method method = integrate::find_method(method_name);
  if (method.family == integrate::Family::taylor) return derive::Kinks::all_locked;
  return method.is_adaptive() ? derive::Kinks::where_few : derive::Kinks::free;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& things) {
  std::vector<std::string> names(things.size());
  std::ranges::transform(things, names.begin(), &Named::name);
  std::erase(names, "");
  return names;
}

}  // namespace

model::Model load_model(const CompileOptions& options) {
  if (!options.reads_stdin) return importers::load_model_file(options.model, options.request);
  return importers::load_model({options.model, read_file("/dev/stdin", syntax::max_file_size)},
                               options.request);
}

Job plan_job(const CompileOptions& options, Stopwatch& stopwatch) {
  constexpr std::string_view precisions[] = {"f64", "f32"}, targets[] = {"gpu", "cpu"};
  for (const std::string& target : options.targets) find_word("--target", target, targets);
  find_word("--arch", options.arch, abi::gpu_architectures);
  if (!options.isa.empty()) find_word("--isa", options.isa, abi::instruction_sets);
  const kernel::Type real =
      find_word("--precision", options.precision, precisions) == 0 ? kernel::Type::f64 : kernel::Type::f32;
  const std::set<abi::Feature> features = features_of(options);

  Job job{.model = load_model(options)};
  job.default_start = take_default(job.model.schedule.start, options.request.start);
  job.default_duration = take_default(job.model.schedule.duration, options.request.duration);
  stopwatch.finish("read the model");

  derive::Choices choices = options.choices;
  choices.has_input_table = features.contains(abi::Feature::inputs);
  choices.kinks = kinks_for(options.method);
  choices.epsilon = numerics::epsilon(real);
  job.problem = derive_problem(job.model, choices);
  stopwatch.finish("derive the problem");

  const auto with_method = [&](const integrate::Method& method) {
    const auto controller = options.controller.empty()
                                ? default_controller(method)
                                : static_cast<integrate::Controller>(find_word(
                                      "--controller", options.controller, integrate::controller_names));
    return integrate::KernelConfig{method, controller, real, features, step_cost(method, job.problem)};
  };
  const integrate::Choice choice = choose_method(options.method, job.problem, real, options.expectations);
  job.main = with_method(choice.method);
  job.main.has_fallback = choice.fallback.has_value();
  if (choice.fallback) job.fallback = with_method(*choice.fallback);
  stopwatch.finish("choose the method");
  return job;
}

abi::Manifest describe(const Job& job, const integrate::KernelConfig& program,
                       const CompileOptions& options) {
  const derive::Problem& problem = job.problem;
  abi::Manifest manifest;
  manifest.name = job.model.name;
  for (const auto& file : job.model.files) manifest.sources.push_back({file->name, file->text});

  manifest.precision = options.precision;
  manifest.method = program.method.name;
  manifest.controller = integrate::controller_names[static_cast<int>(program.controller)];
  manifest.adaptive = program.method.is_adaptive();
  manifest.fallback = program.has_fallback ? job.fallback->method.name : "";
  for (const abi::Feature feature : program.features)
    manifest.features.emplace_back(abi::feature_names[static_cast<int>(feature)]);
  manifest.step_cost = static_cast<std::int64_t>(program.step_cost);

  for (const auto& [name, is_state, default_value] : problem.settable)
    manifest.settable.push_back({name, is_state, default_value});
  manifest.folded = problem.folded;
  manifest.states = names_of(job.model.states);
  manifest.final = names_of(problem.final);
  manifest.series = names_of(problem.series);
  manifest.summaries = integrate::summary_columns(problem);
  manifest.events = names_of(job.model.events);
  manifest.inputs = names_of(job.model.inputs);
  for (const symbolic::Expr state : problem.forcing.dosed) manifest.dosed.push_back(state.name());
  manifest.data_files = problem.data_files();
  manifest.has_noise = !problem.noises.empty();

  manifest.start = options.request.start;
  manifest.warmup = options.request.warmup;
  manifest.duration = options.request.duration;
  manifest.default_start = job.default_start;
  manifest.default_duration = job.default_duration;
  return manifest;
}

}  // namespace odec
