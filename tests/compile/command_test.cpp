#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/files.h"
#include "tests/compile/commands.h"
#include "tests/support/golden.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Command : public testing::Test {
 protected:
  Command() {
    scratch.write("decay.ode",
                  "param k = 1\nstate y = 1\ny' = -k*y\nwhen y < 0.1 { y = 1 }\nsummary top = max(y)");
  }

  std::string odec(const std::string& arguments, int status = 0) const {
    const test::Outcome outcome = test::odec_in(scratch.path(), arguments);
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome.output;
    return outcome.output;
  }

  Result solve_folder(const std::string& folder, const std::string& flags) const {
    Options options = test::options_for("", flags);
    options.source.reset();
    options.model = scratch.path() / folder;
    return Solver(options).solve();
  }

  test::Scratch scratch;
};

TEST_F(Command, ExplainsErrors) {
  test::check_golden("compile/errors.txt", "model.ode", [](const test::GoldenCase& golden) {
    std::string arguments = "model.ode";
    for (const auto& [flag, value] : golden.flags)
      arguments.append(" ").append(flag).append(" ").append(value);
    const test::Outcome outcome = test::odec_in(golden.input.parent_path(), arguments);
    EXPECT_EQ(outcome.status, 2) << outcome.output;
    EXPECT_FALSE(fs::exists(golden.input.parent_path() / "model.out"));
    return outcome.output;
  });
  EXPECT_THAT(odec("", 2), HasSubstr("no model was given"));
}

TEST_F(Command, WritesAProgramThatTakesEveryRunTimeOption) {
  odec("decay.ode");
  for (const char* file : {"decay.ptx", "decay.so", "decay.h", "manifest.json"})
    EXPECT_TRUE(fs::exists(scratch.path() / "decay.out" / file)) << file;

  for (const char* flags : {"", "--atol 1e-9", "--atol y=1e-9", "--dt 0.01 --fixed", "--dt-max 0.1"}) {
    const Result result = solve_folder(
        "decay.out",
        flags + std::string(" --start -3 --warmup 1 --duration 2 --save-every 1 --set y=2 --sweep k=0.5,1"));
    EXPECT_NEAR(result.series_value("y", 1, 0), 2 * std::exp(-1), 1e-5) << flags;
    EXPECT_NEAR(result.final_value("y", 1), 20 * std::exp(-3), 1e-5) << flags;
    EXPECT_NEAR(result.summary_value("top", 0), 2 * std::exp(-0.5), 1e-5) << flags;
  }
  EXPECT_NEAR(solve_folder("decay.out", "--duration 2 --sample-every 1").summary_value("top"), std::exp(-1),
              1e-5);
}

TEST_F(Command, AProgramBringsItsOwnMethodForStiffRuns) {
  scratch.write("stiff.ode", "param k = 1\nstate y = 1\ny' = k*(cos(t) - y) - sin(t)");
  odec("stiff.ode --target cpu");
  const Result result = solve_folder("stiff.out", "--duration 5 --sweep k=1,1e9");
  EXPECT_NEAR(result.final_value("y", 1), std::cos(5), 1e-5);
  EXPECT_LT(result.steps.at(0, 1), 1000);
}

TEST_F(Command, GivesTheSameFilesEveryTime) {
  odec("decay.ode -o one");
  odec("decay.ode -o two");
  for (const char* file : {"decay.ptx", "decay.so", "manifest.json"})
    EXPECT_TRUE(read_file(scratch.path() / "one" / file, 1 << 24) ==
                read_file(scratch.path() / "two" / file, 1 << 24))
        << file;
}

TEST_F(Command, ReplacesAProgramButNothingElse) {
  odec("decay.ode -o program --target cpu");
  odec("decay.ode -o program --target cpu --precision f32");
  EXPECT_EQ(solve_folder("program", "--duration 1").final.type, Type::f32);
  scratch.write("notes/decay.h", "mine");
  EXPECT_THAT(odec("decay.ode -o notes", 2), HasSubstr("not a program folder"));
  scratch.write("notes/manifest.json", R"({"name": "notes", "version": 1})");
  EXPECT_THAT(odec("decay.ode -o notes", 2), HasSubstr("not a program folder"));
  EXPECT_EQ(read_file(scratch.path() / "notes/decay.h", 10), "mine");
}

TEST_F(Command, ChecksAndPrintsWithoutWriting) {
  EXPECT_EQ(odec("decay.ode --check"), "");
  const std::pair<const char*, const char*> printed[] = {{"--emit ode", "y' = "},
                                                         {"--dump manifest", "\"settable\""},
                                                         {"--dump problem", "event level"},
                                                         {"--dump kernel", "kernel odec_solve"},
                                                         {"--dump gpu-llvm", "nvptx64"},
                                                         {"--dump ptx", ".entry odec_solve"},
                                                         {"--dump cpu-llvm", "-unknown-linux-gnu"},
                                                         {"--dump assembly", "odec_solve:"},
                                                         {"--list-methods", "rodas5p"}};
  for (const auto& [flags, text] : printed)
    EXPECT_THAT(odec(std::string("decay.ode ") + flags), HasSubstr(text));
  EXPECT_FALSE(fs::exists(scratch.path() / "decay.out"));
  EXPECT_THAT(odec("decay.ode --time --target gpu"), HasSubstr(" ms\n"));
}

TEST_F(Command, ThousandsOfStiffStatesAreLoopsAsTensOfThousandsAre) {
  for (const char* rates : {"x' = 1e6*(sum(x)/N - x) - x", "x[i in 1..N]' = 1e6*(x[i%N + 1] - x[i])"}) {
    const auto lines_for = [&](int size) {
      scratch.write("large.ode", fmt::format("const N = {}\nstate x[i in 1..N] = i/N\n{}", size, rates));
      return std::ranges::count(odec("large.ode --method rodas5p --dump cpu-llvm"), '\n');
    };
    EXPECT_LT(lines_for(2100), 2 * lines_for(15000)) << rates;
  }
}

}  // namespace
}  // namespace odec
