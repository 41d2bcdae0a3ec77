#include "runtime/cli/oderun.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "odec/solver.h"
#include "runtime/cli/command_line.h"
#include "runtime/cli/progress.h"

namespace odec {
namespace {

constexpr std::string_view resume_hint = "the same command with --resume will finish the result\n";

// The folder is safe at every moment, so there is nothing to tidy up.
void leave_with_hint(int signal) {
  std::ignore = write(STDERR_FILENO, "\ninterrupted; ", 14);
  std::ignore = write(STDERR_FILENO, resume_hint.data(), resume_hint.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void report(const Result& result, const Options& options) {
  if (!options.print.empty())
    write_csv(result, options.print, print);
  else if (options.output.empty())
    print(preview(result));
  if (options.print.empty() || options.profile || options.repeat > 1)
    fmt::print(stderr, "{} run{} with {} on {} in {:.3f} ms (kernels {:.3f} ms)\n", result.runs,
               result.runs == 1 ? "" : "s", result.method, result.device, result.timing.solve_ms,
               result.timing.kernel_ms);
  if (options.profile) fmt::print(stderr, "{}", describe_profile(result));
  for (const std::string& warning : result.model_warnings) fmt::print(stderr, "warning: {}\n", warning);
  if (result.verification) {
    fmt::print(stderr, "{}", describe_verification(*result.verification));
    if (const std::string doubts = describe_doubts(*result.verification); !doubts.empty())
      fmt::print(stderr, "warning: {}\n", doubts);
  }
  for (const std::string& warning : result.warnings) fmt::print(stderr, "warning: {}\n", warning);
  if (result.failures.count > 0) fmt::print(stderr, "warning: {}\n", describe_failures(result));
}

Result solve_with_progress(Solver& solver) {
  ProgressBar bar;
  if (isatty(STDERR_FILENO) != 0 && solver.options.team.rank == 0)
    solver.options.on_progress = [&](const Progress& progress) { bar.show(progress); };
  return solver.solve();
}

ExitStatus run(const Options& options) {
  Solver solver(options);
  if (options.dry_run) {
    if (options.team.rank == 0) print(solver.plan());
    return all_finished;
  }
  if (options.tune) {
    if (options.team.rank == 0)
      print(solver.tune([](std::string_view line) { fmt::print(stderr, "{}\n", line); }) + "\n");
    return all_finished;
  }
  // A file that grows past the user's limit is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  if (!options.output.empty()) std::signal(SIGINT, leave_with_hint);
  const Result result = solve_with_progress(solver);
  std::signal(SIGINT, SIG_DFL);
  if (options.team.rank == 0) report(result, options);
  return result.failures.count > 0 ? some_failed : all_finished;
}

}  // namespace

ExitStatus run_oderun(int argc, char** argv, const std::function<void(Options&)>& adjust) {
  Options options;
  try {
    if (const auto text = parse_command_line({argv + 1, argv + argc}, options)) {
      print(*text);
      return all_finished;
    }
    if (adjust) adjust(options);
    return run(options);
  } catch (const CompileError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return wrong_input;
  } catch (const UserError& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return wrong_input;
  } catch (const std::exception& error) {
    std::error_code unreadable;
    const bool can_resume =
        !options.output.empty() && std::filesystem::exists(options.output / "unfinished", unreadable);
    fmt::print(stderr, "error: {}\n{}", error.what(), can_resume ? resume_hint : "");
    return other_error;
  }
}

}  // namespace odec
