#include "runtime/solver/verification.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "runtime/options/check.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

// Enough to sample a sweep, and about what one thread solves at once.
constexpr std::int64_t verified_runs = 32;
// The reference's tolerance is this share of the job's, within these bounds. Below the lower one, rounding
// would outweigh what is gained.
constexpr double tightening = 1e-4, loosest_rtol = 1e-10, tightest_rtol = 1e-14;
// A tolerance that much tighter takes a method of low order this many times the steps.
constexpr std::int64_t more_steps = 100;

// In the order in which they are tried. An explicit method is checked by another where that works, since a
// large model's matrices would take far longer than the job itself.
std::vector<std::string> reference_methods(std::string_view family) {
  if (family == "explicit") return {"taylor", "radau9"};
  if (family == "taylor") return {"dop853", "radau9"};
  if (family == "collocation") return {"rodas5p"};
  return {"radau9", "radau5"};
}

// Of the last method that some run needed.
std::string family_used(const abi::Manifest& manifest, const Result& result) {
  std::string family;
  for (const abi::Pass& pass : manifest.passes)
    if (!pass.method.empty() && ("+" + result.method).ends_with("+" + pass.method)) family = pass.family;
  return family;
}

Options reference_options(Options options, bool inputs_are_on_gpu) {
  for (const std::string_view flag : {"precision", "controller", "dt", "fixed", "dt-min"})
    find_flag(flag).reset(options);
  if (!inputs_are_on_gpu) {
    for (const std::string_view flag : {"target", "arch", "max-registers", "plain-layout"})
      find_flag(flag).reset(options);
    options.device = "cpu";
  }
  const double rtol = std::clamp(tightening * options.rtol, tightest_rtol, loosest_rtol);
  for (Assignment& atol : options.atol) atol.value *= std::min(rtol / options.rtol, 1.0);
  options.rtol = rtol;
  if (options.max_steps)
    options.max_steps = std::clamp<std::int64_t>(more_steps * *options.max_steps, default_max_steps, INT_MAX);
  return options;
}

bool has_finished(const Result& result, std::int64_t run) {
  return elements<abi::Status>(result.status)[run] <= abi::Status::stopped;
}

// Infinity where only one of the two exists.
double difference(double value, double truth) {
  if (value == truth || (std::isnan(value) && std::isnan(truth))) return 0;
  return std::isnan(value - truth) ? INFINITY : std::abs(value - truth);
}

class Comparison {
 public:
  Comparison(const Result& given, const Result& reference) : given_(given), reference_(reference) {
    for (std::int64_t run = 0; run < given.runs; ++run)
      if (has_finished(given, run) && has_finished(reference, run)) runs_.push_back(run);
  }

  Verification finish(double rtol) && {
    add("final", {"t"}, &Result::reached);
    // The time is an output only where an event decides it.
    std::erase_if(outputs_, [](const VerifiedOutput& output) { return output.absolute == 0; });
    add("final", given_.names.final, &Result::final);
    add("series", given_.names.series, &Result::series);
    add("summaries", given_.names.summaries, &Result::summaries);
    return {.method = reference_.method,
            .rtol = rtol,
            .runs = std::ssize(runs_),
            .unverified_runs = given_.runs - given_.failures.count - std::ssize(runs_),
            .outputs = std::move(outputs_)};
  }

 private:
  void add(const char* table, const std::vector<std::string>& names, Array RunArrays::* member) {
    const Array &values = given_.*member, &truth = reference_.*member;
    for (std::int64_t name = 0; name < std::ssize(names) && !runs_.empty(); ++name) {
      VerifiedOutput worst{table, names[name], 0, -1};
      for (const std::int64_t run : runs_) {
        double error = 0, scale = 0;
        for (std::int64_t row = name; row < truth.rows(); row += std::ssize(names)) {
          error = std::max(error, difference(values.at(row, run), truth.at(row, run)));
          if (std::isfinite(truth.at(row, run))) scale = std::max(scale, std::abs(truth.at(row, run)));
        }
        if (const double relative = error == 0 ? 0 : error / scale; relative > worst.relative)
          worst = {table, names[name], error, relative, elements<std::int64_t>(given_.run_numbers)[run]};
      }
      outputs_.push_back(std::move(worst));
    }
  }

  const Result& given_;
  const Result& reference_;
  std::vector<std::int64_t> runs_;  // that both have finished
  std::vector<VerifiedOutput> outputs_;
};

}  // namespace

Verification verify(const Options& options, const ProgramSource& source, BatchSolver& solver,
                    BatchSolver& reference_solver) {
  if (source.is_folder())
    throw option_error(
        "--verify compiles another method, so it needs the model itself, not a program folder");
  if (source.description().has_noise)
    throw option_error(
        "--verify cannot follow a path of noise with other steps; compare --reduce at two values of --dt");
  check_options(options);
  const Options sample = keeping_all_in_memory(options);
  const Result on_device = solver.solve_sample(sample, verified_runs), given = on_host(on_device);

  Options tight = reference_options(sample, on_device.final.gpu.has_value());
  const std::vector<std::string> methods =
      reference_methods(family_used(solver.devices().program().manifest, given));
  std::optional<Verification> best;
  for (const std::string& method : methods) {
    tight.method = method;
    try {
      const Result reference = on_host(reference_solver.solve_sample(tight, verified_runs));
      Verification found = Comparison(given, reference).finish(tight.rtol);
      if (!best || found.runs > best->runs) best = std::move(found);
      if (best->unverified_runs == 0) break;
    } catch (const CompileError&) {
      // The method does not suit the model.
      if (!best && &method == &methods.back()) throw;
    }
  }
  return *std::move(best);
}

}  // namespace odec
