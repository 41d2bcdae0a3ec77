// Rows that belong to subjects, and headings as people write them.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view elimination = "param k = 0\nstate A = 0\nA' = -k*A";

std::vector<std::string> amounts(const Result& result) {
  std::vector<std::string> found;
  found.reserve(result.status.columns());
  for (std::int64_t run = 0; run < result.status.columns(); ++run)
    found.push_back(
        fmt::format("{} {:.4g}", result.ids.at(result.subject_of(run)), result.final_value("A", run)));
  return found;
}

using Ids = test::OnEachDevice;
ODEC_ON_EACH_DEVICE(Ids);

TEST_P(Ids, KeepTheirDosesThroughRepeatsChunksAndContinuations) {
  const test::WorkingFolder folder;
  folder.write("subjects.csv", "ID,k (1/h),remark\nann,0,first try\n7,1,\nplacebo,0,none\n");
  folder.write("doses.csv",
               "id,Time (h),state,amount [mg],duration\n7.0,0,A,200,NA\nann,0,A,100,.\nann,1.5,A,1,\n");
  const std::string job = "--duration 1 --doses doses.csv --ignore remark ";
  const Result result = solve(elimination, job + "--table subjects.csv --runs 2 --memory 6KiB -o first");
  EXPECT_THAT(amounts(result),
              ElementsAre("ann 100", "ann 100", "7 73.58", "7 73.58", "placebo 0", "placebo 0"));
  EXPECT_THAT(test::csv(result, "final"), testing::ContainsRegex("^run,id,status,.*\n2,7,ok,"));
  EXPECT_THAT(amounts(solve(elimination, job + "--continue-from first")),
              ElementsAre("ann 101", "ann 101", "7 27.07", "7 27.07", "placebo 0", "placebo 0"));
  EXPECT_THAT(amounts(solve(elimination, job + "--table subjects.csv --summary max(-A) --keep-best 2")),
              ElementsAre("ann 100", "7 73.58"));
}

TEST_P(Ids, HaveTheirOwnPredictionsInChunksAndInFolders) {
  const test::WorkingFolder folder;
  folder.write("records.csv", "ID,TIME,AMT,k\nann,0,100,1\nann,1,.,.\nann,2,.,.\nbo,0,200,2\nbo,3,.,.\n");
  const std::string job = "--records records.csv --runs 100 --memory 6KiB ";
  for (const Result& result : {solve(elimination, job), solve(elimination, job + "-o result")}) {
    EXPECT_GT(result.chunks, 1);
    EXPECT_EQ(result.predictions.columns(), 300);
    EXPECT_NEAR(result.predicted_value("A", 1, 99), 100 * std::exp(-2), 1e-4);
    EXPECT_NEAR(result.predicted_value("A", 0, 199), 200 * std::exp(-6), 1e-4);
    EXPECT_THROW(result.predicted_value("A", 1, 199), std::out_of_range);
  }
}

TEST(Subjects, WithoutATableAreTheIdsInTheOrderOfTheirFirstRows) {
  const test::WorkingFolder folder;
  folder.write("doses.csv", "id,t,state,amount\n1.10,0,A,5\n1.1,0,A,3\n1.10,0,A,1\n");
  EXPECT_THAT(amounts(test::solve(elimination, "--duration 1 --doses doses.csv --sweep A=0,10")),
              ElementsAre("1.10 6", "1.10 16", "1.1 3", "1.1 13"));
}

TEST(Subjects, ThatDifferOnlyInSpellingMustBeListedInATable) {
  const test::WorkingFolder folder;
  const auto runs_of = [&](std::string_view first, std::string_view second, const std::string& flags) {
    folder.write("doses.csv", fmt::format("id,t,state,amount\n{},0,A,1\n{},0,A,2\n", first, second));
    folder.write("ids.csv", fmt::format("id,k\n{},1\n{},1\n", first, second));
    return test::solve(elimination, "--duration 1 --doses doses.csv " + flags).runs;
  };
  using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;
  for (const auto& [first, second] : Pairs{{"AA", "Aa"},
                                           {"S-01", "S 01."},
                                           {"1-11", "1–11"},
                                           {"007", "7.0"},
                                           {"Öz", "öz"},
                                           {"Jos\u00e9", "Jose\u0301"},
                                           {"Al Ruiz", "Al\u00a0Ruiz"},
                                           {"S1", "Ｓ１"}}) {
    EXPECT_THAT([&] { runs_of(first, second, ""); },
                ThrowsMessage<UserError>(HasSubstr("doses.csv:3: the id")))
        << second;
    EXPECT_EQ(runs_of(first, second, "--table ids.csv"), 2);
  }
  for (const auto& [first, second] : Pairs{
           {"1-11", "11-1"}, {"CD4", "CD4-"}, {"-1", "1"}, {"José", "Josè"}, {"王", "李"}, {"free", "total"}})
    EXPECT_EQ(runs_of(first, second, ""), 2) << second;
}

TEST(Subjects, AModelsOwnNameIdIsNoSubject) {
  const test::WorkingFolder folder;
  folder.write("current.csv", "t,id\n0,2\n");
  folder.write("runs.csv", "id\n3\n");
  EXPECT_NEAR(
      test::solve("input Id = 0\nstate q = 0\nq' = Id", "--duration 1 --input current.csv").final_value("q"),
      2, 1e-12);
  EXPECT_NEAR(
      test::solve("param id = 0\nstate q = 0\nq' = id", "--duration 1 --table runs.csv").final_value("q"), 3,
      1e-12);
}

TEST(Subjects, RowsThatWouldReachTheWrongRunsAreRefused) {
  const test::WorkingFolder folder;
  folder.write("plain.csv", "k\n1\n2\n");
  folder.write("named.csv", "id,k\nann,1\nbob,2\n");
  folder.write("swapped.csv", "id,k\nbob,2\nann,1\n");
  test::solve(elimination, "--duration 1 --table named.csv -o first");
  const std::array<std::string, 4> cases[] = {
      {"", "run", "1,0,A,1\n2,0,A,1", "head the column `id`"},
      {"", "run", "101,0,A,1", "`run` starts at 101"},
      {"--table plain.csv", "run", "1,0,A,1\n2,0,A,1", "A column `id`"},
      {"--table plain.csv --runs 2", "run", "0,0,A,1\n1,0,A,1", "seems to count the 2 rows"},
      {"--table plain.csv --sweep A=0,1", "run", "1,0,A,1\n2,0,A,1", "seems to count the 2 rows"},
      {"--table plain.csv", "id", "ann,0,A,1", "--table needs that column too"},
      {"--table named.csv", "id", "ann,0,A,1\nBob,0,A,1",
       "doses.csv:3: no run has the id `Bob`; it differs from `bob` only in case"},
      {"--table named.csv", "id", "bobb,0,A,1", "did you mean `bob`?"},
      {"", "id", "ann,0,A,1\nbob,0,A,2\nTotal:,0,A,3", "doses.csv:4: `Total:` seems to be a row of totals"},
      {"", "id", "ann,0,A,1\n,1,A,1", "doses.csv:3: the cell for `id` is empty"},
      {"", "id", "José,0,A,1\nJos\xe9,1,A,1", "doses.csv:3: the cell for `id` is not UTF-8"},
      {"--table named.csv", "id", R"("a ""b""",0,A,1)", R"(no run has the id `a "b"`)"},
      {"", "run,id", "0,ann,0,A,1", "not by both"},
      {"--table swapped.csv --continue-from first", "id", "ann,0,A,1",
       "has the id `bob` now, and had `ann`"}};
  for (const auto& [flags, key, rows, message] : cases) {
    folder.write("doses.csv", fmt::format("{},t,state,amount\n{}\n", key, rows));
    EXPECT_THAT([&] { test::solve(elimination, "--duration 1 --doses doses.csv " + flags); },
                ThrowsMessage<UserError>(HasSubstr(message)));
  }
}

TEST(Headings, TellWhichColumnOfDataIsTheTime) {
  const test::WorkingFolder folder;
  const auto distance = [&](const std::string& content) {
    folder.write("data.csv", content);
    return test::solve("state x = 0\nx' = 1\nsummary d = distance(10*x, \"data.csv\")", "--duration 30")
        .summary_value("d");
  };
  for (const char* header :
       {"conc,Time (h)", "conc,t_min", "conc [mg/h],hours", "T (K),Elapsed time", "y,x (s)", "T,t"})
    EXPECT_NEAR(distance(fmt::format("{}\n10,1\n20,2\n", header)), 0, 1e-9) << header;
  for (const char* header : {"Time (h),conc", "x,y", "day,T"})
    EXPECT_NEAR(distance(fmt::format("{}\n1,10\n2,20\n", header)), 0, 1e-9) << header;
  EXPECT_THAT([&] { distance("a,b\n20,1\n10,2\n"); },
              ThrowsMessage<UserError>(HasSubstr("could be the time")));
}

TEST(Headings, AnIndexIsNoUnit) {
  const test::WorkingFolder folder;
  const auto varied = [&](const std::string& header) {
    folder.write("runs.csv", header + "\n1\n");
    return test::solve("state w[1..2] = 0\nw' = 0", "--duration 1 --table runs.csv").names.varied.at(0);
  };
  EXPECT_EQ(varied("w[2](0) (mmol/(l h))"), "w[2](0)");
  EXPECT_EQ(varied("W [-]"), "w(0)");
  for (const char* header : {"w[3]", "w(2)", "w [2]"}) EXPECT_THROW(varied(header), UserError) << header;
}

}  // namespace
}  // namespace odec
