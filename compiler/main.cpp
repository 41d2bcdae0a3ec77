// The odec command.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "compiler/compile.h"
#include "compiler/model/print.h"
#include "compiler/plan.h"
#include "compiler/support/errors.h"
#include "compiler/support/text.h"

namespace odec {
namespace {

struct Command {
  CompileOptions options;
  std::filesystem::path output;
  std::vector<std::string> by_element;
  std::string emit;
  std::optional<std::string> evaluate;
  bool checks = false;
  bool times = false;
  bool lists_methods = false;
};

std::vector<std::string> split_names(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists)
    for (std::string& name : split_list(list)) {
      std::erase(name, '`');
      if (!name.empty()) names.push_back(std::move(name));
    }
  return names;
}

std::map<std::string, double> read_constants(const std::vector<std::string>& lists) {
  std::map<std::string, double> constants;
  for (const std::string& item : split_names(lists)) {
    const size_t sign = item.rfind('=');
    if (sign == std::string::npos) throw UserError(fmt::format("--set '{}': write NAME=VALUE", item));
    constants[std::string(trimmed(item.substr(0, sign)))] =
        model::evaluate_constant("--set", item.substr(sign + 1));
  }
  return constants;
}

model::ArrayChoices array_choices(const Command& command) {
  model::ArrayChoices arrays{.writes_all_out = !command.emit.empty()};
  const derive::Choices& choices = command.options.choices;
  for (const auto& names :
       {command.by_element, choices.sensitivity, choices.vary.value_or(command.by_element)})
    for (const std::string& name : names) arrays.by_element.insert(name.substr(0, name.find('[')));
  return arrays;
}

// A flag whose words stand for the values of an enumeration, in their order.
template <class Enumeration, class Field>
void add_choice(CLI::App& app, const char* flag, Field& field, std::span<const std::string_view> words,
                const char* help) {
  const auto choose = [&field, words](const std::string& word) {
    field = static_cast<Enumeration>(std::ranges::find(words, word) - words.begin());
  };
  app.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(std::vector<std::string>(words.begin(), words.end())));
}

void add_repeatable(CLI::App& app, const char* flag, std::vector<std::string>& values, const char* help) {
  app.add_option(flag, values, help)->allow_extra_args(false);
}

void add_names(CLI::App& app, const char* flag, auto& names, const char* help) {
  app.add_option_function<std::vector<std::string>>(
         flag, [&names](const auto& lists) { names = split_names(lists); }, help)
      ->allow_extra_args(false)
      ->type_name("NAMES");
}

// What the program is to compute.
void declare_job_flags(CLI::App& app, Command& command) {
  CompileOptions& options = command.options;
  app.add_option("MODEL", options.model, "A model: .ode, CellML, SBML or XPPAUT");
  app.add_flag("--stdin", options.reads_stdin, "Read the text from standard input, as if it were in MODEL");
  app.add_flag("--accept-unit-mismatch", options.request.accepts_unit_mismatch,
               "Pass numbers unchanged between CellML units of different dimensions");
  app.add_option("-o", command.output, "The program folder; by default NAME.out");
  app.add_option("--method", options.method, "auto, or a name from --list-methods");
  app.add_option("--controller", options.controller, "i, pi, pid or predictive");
  app.add_option("--precision", options.precision, "f64 or f32");
  add_repeatable(app, "--save", options.request.save,
                 "States, named expressions and NAME=EXPR to record; by default all states");
  add_repeatable(app, "--summary", options.request.summaries, "SPEC or NAME=SPEC, such as max(x)");
  add_names(app, "--vary", options.choices.vary,
            "The parameters and initial values that can be set; by default all");
  app.add_option_function<std::vector<std::string>>(
         "--set", [&options](const auto& lists) { options.request.constants = read_constants(lists); },
         "Other values for constants")
      ->allow_extra_args(false)
      ->type_name("NAME=V,…");
  add_names(app, "--elements", command.by_element, "Large matrices whose elements can be set one by one");
  add_names(app, "--dosed", options.choices.dosed, "The states that a table of doses may name");
  add_choice<model::Observing>(app, "--observations", options.request.observing, observing_names,
                               "What to compute at observations; by default all, if the model has any");
  add_names(app, "--per-row", options.choices.per_row, "Parameters that each row of observations gives");
  add_choice<derive::Records>(
      app, "--records", options.choices.records, records_names,
      "What dosing records may hold: doses, changes such as resets, or also steady_states");
  add_names(app, "--covariates", options.choices.covariates, "Parameters that change between dosing records");
  add_names(app, "--sensitivity", options.choices.sensitivity,
            "Parameters and initial values to differentiate by");
  app.add_option("--gradient", options.choices.gradient, "The only summary or final value to differentiate");
  const std::map<std::string, derive::GradientMode> modes{{"auto", derive::GradientMode::automatic},
                                                          {"forward", derive::GradientMode::forward},
                                                          {"reverse", derive::GradientMode::reverse}};
  app.add_option_function<std::string>(
         "--gradient-mode",
         [&options, modes](const std::string& mode) { options.choices.gradient_mode = modes.at(mode); },
         "How to compute that gradient")
      ->check(CLI::IsMember(modes));
  app.add_flag("--continuable", options.choices.is_continuable,
               "Let --continue-from carry those derivatives over");
  app.add_option("--start", options.request.start, "Compile in the start, as an expression of parameters");
  app.add_option("--warmup", options.request.warmup, "The same for the warm-up; also inf or periodic(P)");
  add_repeatable(app, "--warmup-set", options.request.warmup_set, "NAME=V, which holds during the warm-up");
  app.add_option("--duration", options.request.duration, "The same for the duration; also inf");
  app.add_option("--save-every", options.request.save_every, "The same for the interval of the series");
  app.add_option("--summary-every", options.request.summary_every, "The same for the length of the windows");
  app.add_option("--sample-every", options.request.sample_every, "The same for the interval of the samples");
  app.add_flag("--backward", options.request.is_backward, "For negative durations");
  add_names(app, "--scale", options.choices.scaled,
            "Parameters and initial values that get a settable factor");
}

// What it is to run on, and to be fast for.
void declare_code_flags(CLI::App& app, CompileOptions& options) {
  add_names(app, "--target", options.targets, "gpu, cpu or both");
  app.add_option("--arch", options.arch, "The oldest GPU to run on; by default sm_75");
  app.add_option("--isa", options.isa,
                 "avx512, avx2, sse2 or neon; by default the best that this machine has");
  app.add_option("--max-registers", options.max_registers, "A cap on a GPU thread's registers")
      ->check(CLI::Range(24, 255));
  app.add_flag("--plain-layout", options.has_plain_layout,
               "One GPU thread for each run, without shared memory");
  app.add_flag("--long-tape", options.has_long_tape,
               "Let reverse mode keep more steps on a CPU, in up to 64 MiB a thread");
  add_names(app, "--without", options.without, "Run-time features to leave out");
  app.add_option("--expect-rtol", options.expectations.rtol, "The tolerance that auto chooses for")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--expect-duration", options.expectations.duration, "The duration that auto chooses for");
  add_choice<abi::JobSize>(app, "--expect-runs", options.expectations.job_size, abi::job_size_names,
                           "The size of job that the CPU's code is made for");
  app.add_flag("--no-fallback", options.defers_later_passes,
               "Leave auto's stiff method to be compiled on demand");
  app.add_option("--pass", options.pass, "Compile only what --no-fallback leaves out under this name");
}

void declare_flags(CLI::App& app, Command& command) {
  declare_job_flags(app, command);
  declare_code_flags(app, command.options);
  CompileOptions& options = command.options;
  app.add_flag("--describe", options.expectations.is_never_solved,
               "Print a manifest with the model's names, and weigh no methods for it");
  app.add_flag("--check", command.checks, "Only check the model");
  app.add_option("--emit", command.emit, "Print the model in this language")->check(CLI::IsMember({"ode"}));
  app.add_option("--dump", options.dump, "Print an intermediate form")
      ->check(CLI::IsMember(std::vector<std::string>(std::begin(dump_stages), std::end(dump_stages))));
  app.add_flag("--time", command.times, "Time the stages");
  app.add_option("--evaluate", command.evaluate, "Print the value of a constant expression");
  app.add_flag("--list-methods", command.lists_methods, "List the methods");
  app.set_version_flag("--version", ODEC_VERSION);
}

void list_methods() {
  fmt::print("{:18} {}\n", "auto",
             "Chosen for the model, with an implicit method for the runs that turn out stiff");
  for (const std::string& name : integrate::method_names())
    fmt::print("{:18} {}\n", name, integrate::find_method(name).description);
}

void run(Command& command) {
  CompileOptions& options = command.options;
  if (command.lists_methods) return list_methods();
  if (command.evaluate) return fmt::print("{}\n", model::evaluate_constant("expression", *command.evaluate));
  if (options.model.empty()) throw UserError("no model was given; see odec --help");
  options.request.arrays = array_choices(command);
  if (!command.emit.empty()) return fmt::print("{}", print_model(load_model(options)));
  // The manifest is the last stage at which a model can turn out wrong.
  const bool only_checks = command.checks && options.dump.empty();
  if (only_checks || options.expectations.is_never_solved) options.dump = "manifest";

  Stopwatch stopwatch;
  const Compiled compiled = compile(options, stopwatch);
  if (only_checks) return;
  if (!options.dump.empty()) return fmt::print("{}", compiled.dump);
  write_program(command.output.empty() ? options.model.stem() += ".out" : command.output, compiled.files);
  stopwatch.finish("write the folder");
  if (command.times)
    for (const auto& [stage, milliseconds] : stopwatch.laps())
      fmt::print(stderr, "{:20} {:8.1f} ms\n", stage, milliseconds);
}

}  // namespace
}  // namespace odec

int main(int argc, char** argv) {
  CLI::App app("Compiles a model of differential equations into a program for oderun.", "odec");
  odec::Command command;
  odec::declare_flags(app, command);
  try {
    app.parse(argc, argv);
    odec::run(command);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const odec::UserError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "odec: {}\n", error.what());
    return 1;
  }
}
