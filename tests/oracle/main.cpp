// odec_audit [--device cpu|gpu] FILE…: compares each model's kernels with its text, at points of its own
// trajectory. It exits with 1 if any differ, and else with 2 if a file could not be audited.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <random>

#include "compiler/import/load.h"
#include "compiler/support/files.h"
#include "compiler/syntax/parse.h"
#include "odec/solver.h"
#include "runtime/device/device.h"
#include "tests/oracle/audit.h"

namespace odec::oracle {
namespace {

constexpr size_t most_lines = 5;  // of differences, for each file

// A file does not say on what scale its model moves, so the times span six decades. Those that a rough solve
// of limited length does not reach are left out.
std::vector<Point> trajectory_of(const std::string& file, bool has_noise) {
  std::vector<double> times{0, 0.001, 0.0137, 0.31, 1.3, 7.7};
  if (!has_noise) times.insert(times.end(), {53, 211, 1000});
  const Result result = Solver({.model = file,
                                .method = has_noise ? "euler_maruyama" : "rodas3p",
                                .duration = times.back(),
                                .start = 0.0,
                                .rtol = 1e-4,
                                .dt = has_noise ? std::optional(1e-3) : std::nullopt,
                                .max_steps = 5000,
                                .save_at = Sequence{.values = times},
                                .device = "cpu",
                                .threads = 1,
                                .compiler = ODEC_BUILD_DIR "/bin/odec"})
                            .solve();
  std::vector<Point> points;
  for (size_t row = 0; row < times.size() && (row == 0 || times[row] <= result.reached.at(0, 0)); ++row) {
    Point& point = points.emplace_back(Point{{"t", times[row]}});
    for (const std::string& name : result.names.series) point[name] = result.series_value(name, row);
  }
  return points;
}

// At every other point, the parameters whose defaults are numbers differ from them by up to a fifth.
std::vector<Point> with_other_parameters(std::vector<Point> points, WrittenModel& model) {
  std::mt19937 engine;  // NOLINT(bugprone-random-generator-seed): an audit can be repeated
  for (const auto& [name, node] : model.elements(syntax::Role::parameter))
    if (const std::optional<double> usual = model.operations()[model.operations()[node].operands[0]].constant)
      for (size_t i = 1; i < points.size(); i += 2)
        points[i][name] = *usual * (0.8 + 0.4 * engine() / engine.max());
  return points;
}

Findings audit_file(const std::string& file, const std::vector<std::string>& devices) {
  const Source source{file, read_file(file, syntax::max_file_size)};
  importers::load_model(source);  // refuses what the oracle would take for granted
  WrittenModel model(importers::read_model(source));
  const std::vector<Point> points = trajectory_of(file, !model.elements(syntax::Role::noise).empty());
  Findings findings;
  for (const bool is_swept : {false, true}) {
    const Audit audit(source, is_swept ? with_other_parameters(points, model) : points, f64);
    for (const std::string& device : devices) findings += audit.of_kernels(device, is_swept);
  }
  return findings;
}

int audit_files(const std::vector<std::string>& files, const std::vector<std::string>& devices) {
  int differing = 0, left_out = 0;
  for (const std::string& file : files) {
    try {
      const Findings findings = audit_file(file, devices);
      fmt::println("{}: {} values, {} of them bounded to 8 digits; {} differ", file, findings.compared,
                   findings.sharp, findings.differences.size());
      for (size_t i = 0; i < std::min(findings.differences.size(), most_lines); ++i)
        fmt::println("  {}", findings.differences[i]);
      differing += !findings.differences.empty();
    } catch (const std::exception& error) {
      const std::string_view message = error.what();
      fmt::println("{}: not audited: {}", file, message.substr(0, message.find('\n')));
      ++left_out;
    }
    std::fflush(stdout);
  }
  fmt::println("{} files on {}: {} differ, {} not audited", files.size(), fmt::join(devices, " and "),
               differing, left_out);
  return differing > 0 ? 1 : left_out > 0 ? 2 : 0;
}

}  // namespace
}  // namespace odec::oracle

int main(int argc, char** argv) {
  CLI::App app("Compares the compiled rates, named expressions and Jacobian of models with their text");
  std::vector<std::string> files, devices{"cpu"};
  if (odec::count_gpus().count > 0) devices.emplace_back("gpu");
  app.add_option("FILE", files)->required()->check(CLI::ExistingFile);
  app.add_option("--device", devices, "By default the CPU, and a GPU if there is one")
      ->check(CLI::IsMember({"cpu", "gpu"}))
      ->allow_extra_args(false);
  CLI11_PARSE(app, argc, argv);
  return odec::oracle::audit_files(files, devices);
}
