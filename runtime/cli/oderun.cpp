#include "runtime/cli/oderun.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "odec/solver.h"
#include "runtime/cli/command_line.h"
#include "runtime/cli/progress.h"
#include "runtime/program/compiler.h"

namespace odec {
namespace {

enum ExitStatus { all_finished = 0, other_error = 1, wrong_input = 2, some_failed = 3 };

constexpr std::string_view resume_hint = "the same command with --resume will finish the result\n";

// The folder is safe at every moment, so there is nothing to tidy up.
void leave_with_hint(int signal) {
  std::ignore = write(STDERR_FILENO, "\ninterrupted; ", 14);
  std::ignore = write(STDERR_FILENO, resume_hint.data(), resume_hint.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::string_view most_telling_table(const Result& result) {
  if (result.run_numbers.present() || result.summaries.rows() > 0) return "summaries";
  if (result.reduced.present()) return "reduced";
  return result.series.rows() > 0 ? "series" : "final";
}

void print_profile(const Result& result) {
  const Timing& timing = result.timing;
  fmt::print(
      stderr,
      "compile {:10.3f} ms\nkernels {:10.3f} ms in {} chunks\nsolve   {:10.3f} ms\nwrite   {:10.3f} ms\n",
      timing.compile_ms, timing.kernel_ms, result.chunks, timing.solve_ms, timing.write_ms);
  const auto* steps = reinterpret_cast<const std::int32_t*>(result.steps.data.get());
  if (const std::int64_t runs = result.steps.columns(); runs > 0)
    fmt::print(stderr, "steps   {:10.1f} for each run\n",
               std::accumulate(steps, steps + runs, 0.0) / static_cast<double>(runs));
}

void report(const Result& result, const Options& options) {
  if (!options.print.empty())
    print_csv(result, options.print, stdout);
  else if (options.output.empty())
    fmt::print("{}", preview(result, most_telling_table(result)));
  std::fflush(stdout);
  if (options.print.empty() || options.profile || options.repeat > 1)
    fmt::print(stderr, "{} run{} with {} on {} in {:.3f} ms (kernels {:.3f} ms)\n", result.runs,
               result.runs == 1 ? "" : "s", result.method, result.device, result.timing.solve_ms,
               result.timing.kernel_ms);
  if (options.profile) print_profile(result);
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
    if (options.team.rank == 0) fmt::print("{}", solver.plan());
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

int run_oderun(int argc, char** argv, const std::function<void(Options&)>& adjust) {
  Options options;
  try {
    if (const auto text = parse_command_line({argv + 1, argv + argc}, options)) {
      fmt::print("{}", *text);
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
    fmt::print(stderr, "error: {}\n{}", error.what(), options.output.empty() ? "" : resume_hint);
    return other_error;
  }
}

}  // namespace odec
