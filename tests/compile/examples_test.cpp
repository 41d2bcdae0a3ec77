#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "tests/compile/commands.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

const fs::path folder = ODEC_SOURCE_DIR "/examples";

std::vector<std::string> example_names() {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    if (entry.path().extension() == ".ode") names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

class Example : public testing::TestWithParam<std::string> {
 protected:
  fs::path model() const { return folder / (GetParam() + ".ode"); }

  // The command in the model's opening comment, on a small batch and without its output.
  Options small_job() const {
    std::string command;
    std::ifstream file(model());
    for (std::string line; std::getline(file, line);)
      if (line.starts_with("#   ")) command += line.substr(1);
    const std::string start = "   oderun examples/" + GetParam() + ".ode";
    EXPECT_TRUE(command.starts_with(start)) << command;

    Options options = test::options_for("", command.substr(start.size()));
    options.source.reset();
    options.model = model();
    if (!options.records.empty()) options.records.file = folder.parent_path() / options.records.file;
    options.output.clear();
    if (options.runs) options.runs = 2000;
    for (Sweep& sweep : options.sweep) sweep.values.count = 4;
    return options;
  }
};

TEST_P(Example, RunsWithoutFailures) {
  const Result result = Solver(small_job()).solve();
  EXPECT_GT(result.runs, 1);
  EXPECT_EQ(result.failures.count, 0);
  EXPECT_FALSE(result.names.summaries.empty());
}

TEST_P(Example, AssemblesForOldAndNewGpus) {
  const test::Scratch scratch;
  for (const auto& [arch, precision] :
       {std::pair("sm_75", "f32"), {"sm_75", "f64"}, {"sm_90", "f32"}, {"sm_90", "f64"}}) {
    const test::Outcome compiled =
        test::odec_in(scratch.path(), fmt::format("'{}' -o program --target gpu --arch {} --precision {}",
                                                  model().string(), arch, precision));
    ASSERT_EQ(compiled.status, 0) << compiled.output;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(scratch.path() / "program")) {
      if (file.path().extension() != ".ptx") continue;
      // Optimising would take ten times as long, and accept nothing less.
      const test::Outcome assembled = test::run_in(
          scratch.path(), fmt::format("'{}' -O0 -arch {} '{}'", ODEC_PTXAS, arch, file.path().string()));
      EXPECT_EQ(assembled.status, 0) << assembled.output;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Example, testing::ValuesIn(example_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace odec
