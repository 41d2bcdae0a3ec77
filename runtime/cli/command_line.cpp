#include "runtime/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "compiler/support/errors.h"

namespace odec {
namespace {

void add_flag(CLI::App& app, const Flag& flag, Options& options) {
  const std::string alias = flag.name == "output" ? "-o," : flag.name == "profile" ? "--time," : "";
  const std::string name = alias + "--" + std::string(flag.name), help(flag.help);
  // CLI11 aligns the help by counting bytes.
  std::string value(flag.value);
  if (value.ends_with("…")) value.replace(value.find("…"), std::string::npos, "...");
  const auto set = [&](const std::string& text) { flag.parse(flag, options, text); };
  CLI::Option* option = flag.value.empty()
                            ? app.add_flag_callback(
                                  name, [set] { set("true"); }, help)
                            : app.add_option_function<std::string>(name, set, help)->type_name(value);
  option->trigger_on_parse()->group(std::string(flag.group));
}

}  // namespace

std::optional<std::string> parse_command_line(std::vector<std::string> arguments, Options& options) {
  CLI::App app("Solves a batch of runs of a model, or of a program folder that odec made.", "oderun");
  app.usage("oderun MODEL --duration T [OPTIONS]")->allow_extras();
  app.set_version_flag("--version", "oderun " ODEC_VERSION);
  const CLI::Option* lists_methods = app.add_flag("--list-methods", "List the integration methods");
  for (const Flag& flag : flags()) add_flag(app, flag, options);
  for (const std::string& word : arguments)
    if (word == "--check" || word.starts_with("--emit") || word.starts_with("--dump"))
      throw UserError("--check, --emit and --dump solve nothing, so they are for odec: write odec MODEL " +
                      word);
  // CLI11 would take the next argument for the value.
  std::erase(arguments, "--vary=");
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::CallForVersion&) {
    return app.version() + "\n";
  } catch (const CLI::ParseError& error) {
    throw UserError(error.what());
  }
  if (lists_methods->count() > 0) return list_methods(options);

  const std::vector<std::string> rest = app.remaining();
  for (const std::string& word : rest)
    if (word.starts_with("--") && word != "--") find_flag(word.substr(2, word.find('=') - 2));
  for (const std::string& word : rest) {
    if (word.starts_with('-') || !options.model.empty())
      throw UserError("`" + word + "` is neither a flag nor its value; put a value with blanks in quotes");
    options.model = word;
  }
  if (options.model.empty())
    throw UserError("name a model or a program folder: oderun MODEL --duration T; see oderun --help");
  return std::nullopt;
}

}  // namespace odec
