#include "runtime/program/compiler.h"

#include <fmt/format.h>

#include "compiler/support/text.h"
#include "runtime/platform/process.h"

namespace odec {

Compiler::Compiler(const Options& options)
    : executable_(options.compiler), meanwhile_(options.while_compiling) {}

std::filesystem::path Compiler::path() const {
  return executable_.empty() ? own_executable().replace_filename("odec") : executable_;
}

std::string Compiler::run(const std::vector<std::string>& arguments, std::string_view input) const {
  constexpr int wrong_input = 2;
  std::vector<std::string> command{path()};
  command.append_range(arguments);
  ProcessOutcome outcome = run_process(std::move(command), input, meanwhile_);
  const std::string messages(trimmed(outcome.errors));
  if (!outcome.signal.empty()) {
    // Ctrl-C on a terminal reaches both processes, and the caller's own interruption is the one to report.
    if (meanwhile_) meanwhile_();
    throw std::runtime_error(fmt::format("odec was ended by a signal ({}) {}", outcome.signal, messages));
  }
  if (outcome.exit_status == wrong_input) throw CompileError(messages);
  if (outcome.exit_status != 0) throw std::runtime_error("odec failed: " + messages);
  return std::move(outcome.output);
}

std::optional<double> Compiler::evaluate(std::string_view expression, const Cache& cache) const {
  const std::string flag = fmt::format("--evaluate={}", expression), key = identity() + flag;
  if (const auto known = cache.find(key)) return parse_number(*known);
  std::string value;
  try {
    value = trimmed(run({flag}));
  } catch (const CompileError&) {
    value = "no constant";
  }
  cache.store(key, value);
  return parse_number(value);
}

std::string Compiler::identity() const {
  const std::filesystem::path file = path();
  if (!std::filesystem::exists(file))
    throw std::runtime_error(fmt::format("the compiler {} is missing", file.string()));
  return fmt::format("{} {} {}", file.string(), std::filesystem::file_size(file),
                     std::filesystem::last_write_time(file).time_since_epoch().count());
}

}  // namespace odec
