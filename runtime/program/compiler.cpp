#include "runtime/program/compiler.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "runtime/tables/file.h"
#include "runtime/tables/text.h"

namespace odec {
namespace {

// Returns the status as waitpid gives it.
int spawn_and_wait(std::vector<std::string> command, const File& in, const File& out, const File& err) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace

Compiler::Compiler(std::filesystem::path executable) : executable_(std::move(executable)) {}

std::filesystem::path Compiler::path() const {
  return executable_.empty() ? std::filesystem::read_symlink("/proc/self/exe").replace_filename("odec")
                             : executable_;
}

std::string Compiler::run(const std::vector<std::string>& arguments, std::string_view input) const {
  std::vector<std::string> command{path()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const File in = File::in_memory(), out = File::in_memory(), err = File::in_memory();
  in.write(0, input.data(), std::ssize(input));
  const int status = spawn_and_wait(std::move(command), in, out, err);
  const std::string messages(trimmed(map_file(err.path()).text()));
  if (WIFSIGNALED(status))
    throw std::runtime_error(
        fmt::format("odec was ended by a signal ({}) {}", strsignal(WTERMSIG(status)), messages));
  if (WEXITSTATUS(status) == 2) throw CompileError(messages);
  if (WEXITSTATUS(status) != 0) throw std::runtime_error("odec failed: " + messages);
  return std::string(map_file(out.path()).text());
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
