#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// One exact step, so that y ends as a - b.
constexpr std::string_view difference =
    "param a = 0, b = 0\nstate y = 0\ny' = a - b\nsummary miss = max(abs(y - 0.25*t))";
const std::string exactly = "--duration 1 --method euler --dt 1 --vary a,b,y ";

constexpr std::string_view oscillator =
    "param mu = 1\nstate x = 1, v = 0\nx' = v\nv' = mu*(1 - x^2)*v - x\nsummary top = max(v)";

std::vector<double> row(const Array& array, std::int64_t index = 0) {
  std::vector<double> values(array.columns());
  for (std::int64_t run = 0; run < array.columns(); ++run) values[run] = array.at(index, run);
  return values;
}

class Batches : public test::OnEachDevice {
 protected:
  std::vector<double> varied(const std::string& flags, int index = 0) {
    return row(solve(difference, exactly + flags).varied, index);
  }
  // Of y at the end.
  std::vector<double> statistics(const std::string& flags) {
    return row(solve(difference, exactly + "--save-at 1 " + flags).reduced);
  }

  test::Scratch scratch;
};
ODEC_ON_EACH_DEVICE(Batches);

TEST_P(Batches, AGridHasTheTableSlowestAndRepeatsFastest) {
  const Result result = solve(difference, exactly + "--sweep b=1,2,3 --runs 2 --set y=100 --table " +
                                              scratch.write("t.csv", "A\n10\n20\n").string());
  EXPECT_THAT(row(result.final), ElementsAre(109, 109, 108, 108, 107, 107, 119, 119, 118, 118, 117, 117));
  EXPECT_THAT(result.names.varied, ElementsAre("a", "b"));
}

TEST_P(Batches, SequencesHitRoundNumbersAndTheirEnds) {
  EXPECT_THAT(varied("--sweep a=geomspace(0.001,1000,7)"), ElementsAre(0.001, 0.01, 0.1, 1, 10, 100, 1000));
  EXPECT_THAT(varied("--sweep a=geomspace(-8,-1,4)"), ElementsAre(-8, -4, -2, -1));
  EXPECT_THAT(varied("--sweep a=linspace(0.1,0.7,3)"), ElementsAre(0.1, testing::DoubleEq(0.4), 0.7));
  EXPECT_THAT(varied("--sweep a=linspace(3,5,1)"), ElementsAre(3));
  EXPECT_THAT(varied("--sweep a=2*pi,-1"), ElementsAre(2 * std::numbers::pi, -1));
  const std::vector<double> many = varied("--sweep a=geomspace(0.3,70,5003)");
  for (int i = 0; i < 5003; ++i) ASSERT_DOUBLE_EQ(many[i], 0.3L * std::pow(70 / 0.3L, i / 5002.0L));
  EXPECT_EQ(many.back(), 70);
}

TEST_P(Batches, ArraysAreSetWholeOrByElement) {
  const Result result = solve("state w[1..2, 1..2] = 0\nw' = 0",
                              "--duration 1 --method rk4 --dt 1 --set w=3,w[1,2]=4 --sweep 'w[2, 1](0)=5,6'");
  EXPECT_EQ(test::csv(result, "final"),
            "run,status,steps,\"w[2,1](0)\",t,\"w[1,1]\",\"w[1,2]\",\"w[2,1]\",\"w[2,2]\"\n0,ok,1,5,1,3,4,5,"
            "3\n1,ok,1,6,1,3,4,6,3\n");
}

TEST_P(Batches, SobolPointsFillEveryBoxOnce) {
  const Result result =
      solve(difference,
            exactly + "--sobol --runs 256 --seed 5 --sample a=uniform(0,1),b=uniform(0,1),y=uniform(0,1)");
  const auto boxes = [&](int across, int down, int second) {
    std::set<std::pair<int, int>> hit;
    for (int run = 0; run < 256; ++run)
      hit.emplace(result.varied.at(0, run) * across, result.varied.at(second, run) * down);
    return hit.size();
  };
  for (int across = 1; across <= 256; across *= 2) EXPECT_EQ(boxes(across, 256 / across, 1), 256);
  EXPECT_EQ(boxes(1, 256, 2), 256);
  EXPECT_EQ(boxes(16, 8, 2), 128);
}

TEST_P(Batches, EachDistributionTransformsTheSameUniformDraws) {
  const std::string draws = "--runs 4000 --seed 3 --sample a=";
  std::vector<double> uniform = varied(draws + "uniform(0,1)");
  const std::vector<double> normal = varied(draws + "normal(1,2)"),
                            lognormal = varied(draws + "lognormal(1,2)"),
                            loguniform = varied(draws + "loguniform(2,200)");
  for (int run = 0; run < 4000; ++run) {
    ASSERT_NEAR(std::erfc(-(normal[run] - 1) / 2 / std::numbers::sqrt2) / 2 / uniform[run], 1, 1e-13);
    ASSERT_NEAR(std::log(lognormal[run]), normal[run], 1e-14);
    ASSERT_NEAR(loguniform[run] / (2 * std::pow(100, uniform[run])), 1, 1e-14);
  }
  EXPECT_NE(uniform, varied("--runs 4000 --seed 4 --sample a=uniform(0,1)"));
  // Kolmogorov and Smirnov's bound at the 0.1% level.
  std::ranges::sort(uniform);
  for (int run = 0; run < 4000; ++run) ASSERT_NEAR(uniform[run], (run + 0.5) / 4000, 1.95 / std::sqrt(4000));
}

TEST_P(Batches, MomentsAreExactAndLeaveFailuresOut) {
  EXPECT_THAT(statistics("--sweep a=1e30,3,nan,-1e30,1e-300,5,0 --reduce mean,min,max"),
              ElementsAre(8.0 / 6, -1e30, 1e30));
  EXPECT_THAT(statistics("--sweep a=1000000000001,1000000000003 --runs 700 --reduce mean,std"),
              ElementsAre(1000000000002, 1));
  EXPECT_THAT(statistics("--set a=-0.1 --runs 3001 --reduce mean,std,median"), ElementsAre(-0.1, 0, -0.1));
  EXPECT_THAT(statistics("--sweep a=1,nan,2 --reduce count"), ElementsAre(2));
  EXPECT_THAT(statistics("--sweep a=nan --reduce count"), ElementsAre(0));
  EXPECT_THAT(statistics("--sweep a=nan --reduce mean,median"), testing::Each(testing::IsNan()));
}

TEST_P(Batches, QuantilesAreExactForFewRunsAndWithinTheirBoundForMany) {
  EXPECT_THAT(statistics("--sweep a=7,1,nan,3,100 --reduce quantile(0),quantile(0.25),median,quantile(1)"),
              ElementsAre(1, 2.5, 5, 100));
  for (const std::string batch :
       {"--sample a=lognormal(0,5) --runs 20000", "--sample a=normal(300,1e-3) --runs 20000",
        "--sweep a=geomspace(1,1e30,2000)", "--sweep b=linspace(0,1,1024) --sweep a=geomspace(1,1e9,16)"}) {
    const Result result = solve(
        difference, exactly + batch + " --save-at 1 --reduce quantile(0.0005),quantile(0.3),quantile(0.99)");
    std::vector<double> values = row(result.final);
    std::ranges::sort(values);
    EXPECT_LT(result.quantile_rank_error, 0.01);
    for (int i = 0; const double level : {0.0005, 0.3, 0.99}) {
      const double rank =
          static_cast<double>(std::ranges::lower_bound(values, result.reduced.at(0, i++)) - values.begin());
      EXPECT_NEAR(rank / static_cast<double>(values.size()), level,
                  std::min(result.quantile_rank_error + 1e-4, 1e-3))
          << batch;
    }
  }
}

TEST_P(Batches, ThePilotOfQuantilesHasEachRunsOwnDosesInAnyChunk) {
  std::string doses = "run,t,state,amount\n";
  for (int run = 4999; run >= 0; --run) doses += fmt::format("{0},0,y,{0}\n", run);
  const std::string model = "noise W\nstate y = 0\ny' = W",
                    job = "--duration 1 --dt 1 --reduce quantile(0.9) --doses " +
                          scratch.write("d.csv", doses).string();
  const Result whole = solve(model, job),
               cut = solve(model, job + (GetParam() == "gpu" ? " --memory 96KiB" : " --memory 48KiB"));
  EXPECT_NEAR(whole.reduced.at(0, 0), 4499, 3);
  EXPECT_LT(whole.quantile_rank_error, 0.002);
  EXPECT_GT(cut.chunks, 5);
  EXPECT_EQ(cut.reduced.at(0, 0), whole.reduced.at(0, 0));
}

TEST_P(Batches, TheBestRunsComeFirstWithAllTheirOutputs) {
  const Result result = solve(difference, exactly +
                                              "--sweep a=9,0.5,nan,0.25,0,7 --runs 200 --keep-best 202 --by "
                                              "miss --save-every 0.5 --memory 32KiB");
  EXPECT_GT(result.chunks, 2);
  EXPECT_EQ(result.failures.count, 200);
  for (const auto& [place, run, a] :
       {std::tuple(0, 600, 0.25), {199, 799, 0.25}, {200, 200, 0.5}, {201, 201, 0.5}}) {
    EXPECT_EQ(result.run_numbers.at(0, place), run);
    EXPECT_EQ(result.varied.at(0, place), a);
    EXPECT_EQ(result.series_value("y", 1, place), a / 2);
    EXPECT_EQ(result.status_of(place), "ok");
  }
}

TEST_P(Batches, ChunksThreadsAndFoldersChangeNoBit) {
  const std::string job =
      "--duration 2 --method tsit5 --sample mu=loguniform(0.1,5) --sweep x=1,nan,2 --runs 401 --save-every "
      "0.1 ";
  const std::pair<std::string, std::string> outputs[] = {{"", "series"},
                                                         {"", "summaries"},
                                                         {"--reduce mean,std,min,quantile(0.9)", "reduced"},
                                                         {"--keep-best 5 --by top", "series"}};
  for (const auto& [flags, table] : outputs) {
    const Result whole = solve(oscillator, job + flags);
    std::vector<std::string> ways{"--threads 3 --block-size 32", "--memory 400KiB",
                                  "--memory 400KiB --force -o " + scratch.path().string()};
    if (flags.empty()) ways.emplace_back("--memory 400KiB --chunk-axis time");
    for (const std::string& way : ways) {
      const Result cut = solve(oscillator, fmt::format("{}{} {}", job, flags, way));
      EXPECT_EQ(cut.chunks > 1, way.starts_with("--memory")) << way;
      EXPECT_TRUE(test::csv(cut, table) == test::csv(whole, table)) << flags << " " << way;
      EXPECT_EQ(describe_failures(cut), describe_failures(whole));
    }
  }
}

TEST_P(Batches, EachRunCanHaveItsOwnSchedule) {
  const Result result =
      solve(difference, "--method euler --dt 0.5 --sweep a=1,2 --start 10*a --duration a --save-every 1");
  EXPECT_EQ(test::csv(result, "series"), "run,t,y\n0,10,0\n0,11,1\n0,12,nan\n1,20,0\n1,21,2\n1,22,4\n");
}

TEST_P(Batches, AStudyContinuesWithItsParametersAndItsTime) {
  const std::string model = "param a = 0, b = 0\nstate y = 0\ny' = a*t + b",
                    steps = "--method rk4 --dt 0.5 --duration 1 ";
  solve(model, steps + "--sweep a=2,4 --set b=10 -o " + scratch.path().string());
  const std::string go_on = steps + "--continue-from " + scratch.path().string();
  EXPECT_THAT(row(solve(model, go_on).final), ElementsAre(24, 28));
  EXPECT_THAT(row(solve(model, go_on + " --sweep a=0,2 --set b=0").final), ElementsAre(11, 15));
  EXPECT_THAT([&] { solve(model, go_on + " --runs 3"); }, ThrowsMessage<UserError>(HasSubstr("has 2 runs")));
}

TEST_P(Batches, AContinuedStudyMeetsNewNoiseAndRevivesNoStoppedRun) {
  const auto in = [&](const char* name) { return (scratch.path() / name).string(); };
  const std::string walk = "noise W\nstate y = 0\ny' = W", step = "--duration 1 --dt 1 ";
  solve(walk, step + "--runs 2000 -o " + in("first"));
  solve(walk, step + "--continue-from " + in("first") + " -o " + in("second"));
  EXPECT_NEAR(solve(walk, step + "--reduce std --continue-from " + in("second")).reduced.at(0, 0),
              std::sqrt(3), 0.1);

  const std::string racer = "param a = 0\nstate y = 0\ny' = a\nwhen y > 1 { stop }";
  solve(racer, "--duration 1 --sweep a=0.5,2 -o " + in("raced"));
  EXPECT_THAT([&] { solve(racer, "--duration 1 --continue-from " + in("raced")); },
              ThrowsMessage<UserError>(HasSubstr("stopped at different times")));
}

TEST_P(Batches, ATableThatIsRewrittenWithinOneTickOfTheClockIsReadAgain) {
  const auto table = scratch.write("t.csv", "a\n1\n");
  const auto written = last_write_time(table);
  Solver solver(options_for(difference, exactly + "--table " + table.string()));
  EXPECT_EQ(solver.solve().final_value("y"), 1);
  last_write_time(scratch.write("t.csv", "a\n2\n"), written);
  EXPECT_EQ(solver.solve().final_value("y"), 2);
}

TEST_P(Batches, TheEventLogFitsARunThatThePilotMissed) {
  const std::string model = "param a = 0\nstate y = 0\ny' = a\nwhen full: y > 1 { y = 0 }";
  for (const int busy_run : {0, 1}) {
    std::vector<double> rates(4000, 1.5);
    rates[busy_run] = 8.5;
    Options options = options_for(model, "--duration 1 --method tsit5 --log-events");
    options.table.columns = {{"a", rates.data(), 4000}};
    const Result result = Solver(options).solve();
    EXPECT_EQ(result.event_log.shape[0], 8);
    EXPECT_NEAR(result.event_log.at(7 * 3 + 1, busy_run), 8 / 8.5, 1e-9);
    EXPECT_EQ(std::ranges::count(test::csv(result, "events"), '\n'), 1 + 3999 + 8);
  }
}

TEST_P(Batches, ASolverServesNewValuesWithoutTheCompilerAndLeavesOldResultsAlone) {
  Options options = options_for(difference, exactly + "--set a=1");
  options.compiler = scratch.path() / "odec";
  create_symlink(std::filesystem::path(ODEC_BUILD_DIR "/bin/odec"), options.compiler);
  options.cache = scratch.path();
  Solver solver(options);
  const Result first = solver.solve();
  remove(options.compiler);
  const std::vector<double> values{5, 6};
  solver.options.table.columns = {{"b", values.data(), 2}};
  solver.options.duration = 2.0;
  EXPECT_THAT(row(solver.solve().final), ElementsAre(-8, -10));
  EXPECT_THAT(row(first.final), ElementsAre(1));
}

TEST_P(Batches, EachRunGetsItsOwnInputsDosesAndEventsInAnyChunk) {
  std::string input = "Run,Time,I\n", doses = "run,t,state,amount,duration\n";
  for (int run = 1; run < 300; ++run) {
    input += fmt::format("{0},0,0\n{0},2,{0}\n", run);
    doses += fmt::format("{0},0.5,A,{0},\n{0},0,A,0.3,1\n{0},0.25,A,0.7,0.5\n", run);
  }
  const std::string model =
      "input I = 7, J = 1\nstate q = 0, A = 0\nq' = I*J\nA' = 0\nwhen full: q > 250 {}\nat half: 1 {}";
  const std::string job =
      fmt::format("--method tsit5 --duration 2 --runs 300 --log-events --input {} --doses {}",
                  scratch.write("i.csv", input).string(), scratch.write("d.csv", doses).string());
  const Result whole = solve(model, job),
               cut = solve(model, job + " --memory 8KiB -o " + (scratch.path() / "out").string());
  ASSERT_EQ(whole.runs, 300);
  for (int run = 0; run < 300; ++run) {
    ASSERT_NEAR(whole.final_value("q", run), run == 0 ? 14 : run, 1e-9);
    ASSERT_NEAR(whole.final_value("A", run), run == 0 ? 0 : run + 1, 1e-9);
    ASSERT_TRUE(run == 250 || whole.event_counts.at(0, run) == (run > 250 ? 2 : 1));
  }
  EXPECT_THAT(test::csv(whole, "events"),
              testing::ContainsRegex("^run,event,t,q,A\n0,half,1,.*\n299,full,1.82879"));
  EXPECT_GT(cut.chunks, 2);
  for (const char* table : {"final", "events"}) EXPECT_TRUE(test::csv(cut, table) == test::csv(whole, table));
}

TEST(Solver, RefusesAWrongInputOrDoseWithItsLine) {
  const test::Scratch scratch;
  const std::tuple<std::string, std::string, std::string> cases[] = {
      {"--input", "t,Iap\n0,1\n",
       "f.csv:1: the column `Iap` is none of t, Iapp, run, id; did you mean `Iapp`"},
      {"--input", "Iapp\n1\n", "f.csv:1: the column `t` is missing"},
      {"--input", "t\n1\n", "f.csv:1: no column names an input"},
      {"--input", "t,Iapp\n1,1\n\n0,1\n", "f.csv:4: the time 0 comes after 1"},
      {"--input", "t,Iapp\n0,nan\n", "f.csv:2: `Iapp` is nan"},
      {"--periodic --input", "t,Iapp\n0,1\n", "two different times"},
      {"--runs 2 --input", "run,t,Iapp\n2,0,1\n", "f.csv:2: there is no run 2"},
      {"--doses", "t,state,amount\n0,gutt,1\n", "f.csv:2: the model has no state `gutt`; did you mean `gut`"},
      {"--doses", "t,state,amount,duration\n0,gut,1,-1\n", "f.csv:2: the duration"},
      {"--doses", "run,t,state,amount\n0.5,0,gut,1\n", "f.csv:2: the run is 0.5"},
  };
  for (const auto& [flag, content, message] : cases) {
    const std::string job =
        "--duration 1 --method tsit5 " + flag + " " + scratch.write("f.csv", content).string();
    EXPECT_THAT([&] { test::solve("input Iapp = 0\nstate gut = 0\ngut' = Iapp", job); },
                ThrowsMessage<UserError>(HasSubstr(message)));
  }
}

TEST(Solver, AnExceptionFromTheProgressHookEndsALongKernel) {
  Solver solver(test::options_for(oscillator, "--method rk4 --dt 1e-3 --duration 2e6 --runs 4096"));
  solver.options.on_progress = [](const Progress& progress) {
    throw std::range_error(std::to_string(progress.total));
  };
  EXPECT_THAT([&] { solver.solve(); }, ThrowsMessage<std::range_error>("4096"));
  solver.options.on_progress = {};
  solver.options.duration = 0.01;
  EXPECT_EQ(solver.solve().status_of(4095), "ok");
}

TEST(Solver, NoticesAChangeInAUsedFile) {
  const test::Scratch scratch;
  Options options = test::options_for("", "--duration 1 --method euler --dt 1");
  options.source.reset();
  options.model = scratch.write("main.ode", "use \"rate.ode\"\nstate y = 0\ny' = rate(1)");
  options.cache = scratch.path();
  for (const int rate : {2, 3}) {
    scratch.write("rate.ode", "fn rate(u) = u*" + std::to_string(rate));
    EXPECT_EQ(Solver(options).solve().final_value("y"), rate);
  }
}

TEST(Solver, RefusesAWrongJobWithItsCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"--swep a=1", "did you mean `sweep`"},
      {"--sweep A=1", "no parameter or state `A`; did you mean `a`"},
      {"--set a(0)=1", "no parameter or state `a(0)`"},
      {"--sweep a=1,,2", "is not a number"},
      {"--sweep a=logspace(0,1,3)", "write geomspace(1,10,3)"},
      {"--sweep a=linspace(0,1,2.5)", "not a whole number"},
      {"--sweep a=linspace(0,1,0)", "from 1 to 2^48 values"},
      {"--sweep a=geomspace(0,1,3)", "same sign"},
      {"--sweep a=linspace(0,1,1e9) --sweep b=linspace(0,1,1e9)", "limit of 2^48"},
      {"--sweep a=1,2 --set a=1", "given twice"},
      {"--sample a=normal(0,1)", "add --runs"},
      {"--sample a=gauss(0,1) --runs 2", "none of uniform"},
      {"--sample a=uniform(2,1) --runs 2", "lower end"},
      {"--duration 1 --warmup -1", "not negative"},
      {"--rtol 0", "between 0 and 1"},
      {"--atol z=1", "no state `z`"},
      {"--atol 1e-12,1e-3", "write NAME=VALUE for each"},
      {"--dt 1e-12", "limit of 2^31 steps"},
      {"--save-at 2", "outside the recording"},
      {"--save-every 1e-12", "longer --save-every"},
      {"--runs 1e13", "--reduce"},
      {"--runs 1e13 -o unwritten", "the disk"},
      {"--print series", "add --save-every"},
      {"--print events", "with a name"},
      {"--reduce quantile(95)", "from 0 to 1"},
      {"--keep-best 1 --by mis", "did you mean `miss`"},
      {"--memory 100", "raise --memory"},
      {"--memory lots", "such as 64MiB"},
      {"--device tpu", "--device takes"},
      {"--resume", "add -o"},
      {"-o unwritten.csv", "use --print"},
      {"--table absent.csv", "No such file"},
  };
  for (const auto& [flags, message] : cases)
    EXPECT_THAT([&] { test::solve(difference, exactly + flags); },
                ThrowsMessage<UserError>(HasSubstr(message)))
        << flags;
  EXPECT_FALSE(std::filesystem::exists("unwritten"));
}

}  // namespace
}  // namespace odec
