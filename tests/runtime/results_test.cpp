#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <future>

#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// One exact step, so that y ends as a - b.
constexpr std::string_view a_minus_b = "param a = 0, b = 0\nstate y = 0\ny' = a - b";
const std::string in_one_step = "--duration 1 --method euler --dt 1 --vary a,b,y ";

TEST(Results, NamesStayTextInCsv) {
  const Result result =
      test::solve("state `=1+1` = 1, `a \"b\"` = 2\n`=1+1`' = 0; `a \"b\"`' = 0", "--duration 0");
  EXPECT_THAT(test::csv(result, "final"), testing::StartsWith("run,status,steps,t,'=1+1,\"a \"\"b\"\"\"\n"));
}

TEST(Results, AFolderIsNeverReplacedOrMixedUnasked) {
  const test::Scratch scratch;
  const std::string job = in_one_step + "-o " + scratch.path().string();
  const auto refusal = [&](const std::string& flags, const std::string& message) {
    EXPECT_THAT([&] { test::solve(a_minus_b, job + flags); }, ThrowsMessage<UserError>(HasSubstr(message)));
  };
  const auto notes = scratch.write("notes.txt", "mine");
  scratch.write("final.npy", "mine");
  refusal("", "already holds final.npy");
  test::solve(a_minus_b, job + " --set a=1 --reduce mean --force");
  refusal("", "already holds a result");
  refusal(" --set a=2 --reduce mean --resume", "--set is not the same");
  EXPECT_EQ(test::solve(a_minus_b, job + " --set a=1 --reduce mean --resume --threads 1").final_value("y"),
            1);

  test::solve(a_minus_b, job + " --set a=3 --force");
  EXPECT_EQ(open_result(scratch.path()).final_value("y"), 3);
  EXPECT_FALSE(exists(scratch.path() / "reduced.npy"));
  EXPECT_TRUE(exists(notes));
}

TEST(Results, AnInterruptedMoveIntoPlaceIsCompleted) {
  const test::Scratch scratch;
  const std::string job = in_one_step + "--set a=4 -o " + scratch.path().string();
  test::solve(a_minus_b, job);
  create_directory(scratch.path() / "unfinished");
  for (const char* name : {"final.npy", "result.json"})
    rename(scratch.path() / name, scratch.path() / "unfinished" / name);
  EXPECT_EQ(open_result(scratch.path()).final_value("y"), 4);
  EXPECT_EQ(test::solve(a_minus_b, job + " --resume").final_value("y"), 4);
  EXPECT_FALSE(exists(scratch.path() / "unfinished"));
}

TEST(Results, AReaderGetsTheOldResultOrTheNewWhileItIsReplaced) {
  const test::Scratch scratch;
  Solver solver(
      test::options_for(a_minus_b, in_one_step + "--save-every 1 --force -o " + scratch.path().string()));
  const auto write = [&](int a) {
    solver.options.set = {{"a", static_cast<double>(a)}};
    solver.options.runs = 1 + a / 2 % 3;
    solver.solve();
  };
  write(0);
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (int a = 1; a <= 100; ++a) write(a);
  });
  while (writer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    const Result result = open_result(scratch.path());
    ASSERT_EQ(result.final_value("y"), result.set.at(0).value);
    ASSERT_EQ(result.series_value("y", 1), result.set.at(0).value);
  }
  writer.get();
}

std::vector<std::string> described(const std::vector<ColumnGroup>& groups) {
  std::vector<std::string> lines;
  for (const ColumnGroup& group : groups) {
    lines.push_back(fmt::format("{} at {},", group.name, group.offset));
    for (const std::int64_t extent : group.shape) lines.back() += fmt::format(" {}", extent);
    if (!group.by.empty()) lines.back() += fmt::format(" of {} by {}", group.derivative_of, group.by);
  }
  return lines;
}

TEST(Results, TellWhichColumnsAreArraysAndDerivatives) {
  const test::Scratch scratch;
  const Result result = test::solve(
      "param k = 1\nstate y = 1, u[0..1, 1..3] = 1\ny' = -k*y\nu' = -u",
      "--duration 1 --save-every 1 --save u[0,2],y,u[1,1..3] --sensitivity k --summary top=max(u[0,1..2]) "
      "--summary p=peaks(y,2) -o " +
          scratch.path().string());
  EXPECT_THAT(described(result.groups.final),
              ElementsAre("u at 1, 2 3", "d(y)/d(k) at 7, of y by k", "d(u)/d(k) at 8, 2 3 of u by k"));
  EXPECT_THAT(described(result.groups.series),
              ElementsAre("u at 0,", "u at 2, 3", "d(u)/d(k) at 5, of u by k", "d(y)/d(k) at 6, of y by k",
                          "d(u)/d(k) at 7, 3 of u by k"));
  EXPECT_THAT(described(result.groups.summaries),
              ElementsAre("top at 0, 2", "p at 2, 5", "d(top)/d(k) at 7, 2 of top by k", "p.time at 2, 2",
                          "p.value at 4, 2"));
}

// The commands that made them are in the `settings` of each result.json.
TEST(Results, FoldersOfEachReleasedFormatOpenWhole) {
  const std::filesystem::path format_1 = ODEC_SOURCE_DIR "/tests/runtime/released/format-1";
  const Result grid = open_result(format_1 / "grid");
  EXPECT_THAT(described(grid.groups.final), ElementsAre("x at 0, 2"));
  EXPECT_EQ(grid.status_of(2), "bad_input");
  EXPECT_NEAR(grid.final_value("d(x[2])/d(k)", 1), -2 * std::exp(-2), 1e-5);
  EXPECT_NEAR(grid.series_value("x[1]", 1, 0), std::exp(-0.5), 1e-5);
  EXPECT_NEAR(grid.summary_value("low", 1, 1), std::exp(-2), 1e-5);
  EXPECT_THAT(test::csv(grid, "events"), testing::ContainsRegex("\n0,half,0.69314.*\n1,half,0.34657"));

  const Result best = open_result(format_1 / "best");
  EXPECT_THAT(test::csv(best, "summaries"), HasSubstr("\n3,ok,4,0,0.01831"));
  EXPECT_THAT(test::csv(best, "reduced"), HasSubstr("name,t,max,count\nlow,1,0.36787"));
}

}  // namespace
}  // namespace odec
