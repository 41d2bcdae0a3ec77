#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "compiler/import/load.h"
#include "compiler/model/print.h"
#include "compiler/support/errors.h"
#include "tests/model/inspect.h"
#include "tests/support/scratch.h"

namespace odec::model {
namespace {

using symbolic::Op;
using test::names_of;
using test::saved_values;
using test::value_of;
using test::Values;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Model load(const std::string& text, const Request& request = {}) {
  return load_model({"model.ode", text}, request);
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Language, EvaluatesFormulas) {
  const std::pair<const char*, double> cases[] = {{"-2^2", -4},
                                                  {"2^3^2", 512},
                                                  {"2**-1", 0.5},
                                                  {"2^-1^2", 0.5},
                                                  {"1/2", 0.5},
                                                  {"-1 % 3", 2},
                                                  {"7 - 3 - 2", 2},
                                                  {"8/4/2", 1},
                                                  {"+(7 - 3)/2", 2},
                                                  {"- -3", 3},
                                                  {"1/(1 + 1/0)", 0},
                                                  {"1 < 2 and not 3 < 2", 1},
                                                  {"1 or 1 and 0", 1},
                                                  {"not not 5", 1},
                                                  {"3 > 2 > 1", 1},
                                                  {"1 < 3 < 2", 0},
                                                  {"2 >= 2", 1},
                                                  {"2 != 2", 0},
                                                  {"if 0 then 1 else if 2 then 3 else 4 + 1", 3},
                                                  {"if 1 then if 0 then 1 else 2 else 3", 2},
                                                  {"1. + .5 + 1.e1 + 25E-2", 11.75},
                                                  {"min(3, 1, 2)", 1},
                                                  {"max([1, 5, 2])", 5},
                                                  {"prod(i for i in 1..5)", 120},
                                                  {"sum(i for i in 1..0)", 0},
                                                  {"sum(i*j for i in 1..3, j in 1..i if j != 2)", 15},
                                                  {"sum([i^2 for i in -1..2])", 6},
                                                  {"atan2(0, -1) - pi", 0},
                                                  {"2 × 3 − 1e−1·10", 5},
                                                  {"1 ≤ 2 ≠ 3", 1}};
  for (const auto& [text, value] : cases) EXPECT_EQ(evaluate_constant("test", text), value) << text;
}

struct Case {
  std::string text;
  std::string save;
  Values values;
};

TEST(Language, GivesEveryNameItsValue) {
  const Case cases[] = {
      {"θ' = -rate(θ) *\n  gamma # note\nfn rate(u) = β*u\nstate θ = 2*β\nparam β = 2, gamma = 0.25",
       "θ,θ'",
       {{"θ", 4}, {"θ'", -2}}},
      {"param i_Na.m = 2, `[Ca], free` = 3, max = 4, e = 1\n`if` = max(max, `[Ca], free`)",
       "i_Na.m, `[Ca], free`, if",
       {{"i_Na.m", 2}, {"[Ca], free", 3}, {"if", 4}}},
      {"param at = 1, from = 2, in = 3\nevery = at + from; input = in\nstate state = 0, stop = 0\n"
       "state' = every; summary = input; when = 5\nevery every from from { stop = at; stop }",
       "state',summary,when",
       {{"state'", 3}, {"summary", 3}, {"when", 5}}},
      {"a = if 1 > 2\n  then 1\n\n  # why\n  else (2\n + 3)", "a", {{"a", 5}}},
      {"param m[0..1] = [1, 2]\nw[i in 0..1, j in 0..1] = m[i]*10 + m[j]",
       "w[1, 0],w[0,0..1]",
       {{"w[1,0]", 21}, {"w[0,0]", 11}, {"w[0,1]", 12}}},
      {"const m = [[1, 2], [3, 4]]\ny = 2*m[2, 1..2] + 1", "y", {{"y[1]", 7}, {"y[2]", 9}}},
      {"c[i in 1..3] = 2*c[i + 1]\nc[4] = 1", "c[1]", {{"c[1]", 8}}},
      {"state x[i in 1..2] = i\nx[i]' = (i > 1 and x[i - 1] == 1) for i in 1..2",
       "x'",
       {{"x[1]'", 0}, {"x[2]'", 1}}},
      {"param m = [1, -2, 4]\nfn second(a) = a[2]\ns = sum(m[j] for j in 1..3 if m[j] > 0) + second(m)",
       "s, (s + 1)*2",
       {{"s", 3}, {"(s + 1)*2", 8}}},
      {"state x = 1, y = 0\ny' = 2*x'\nx' = x + 2", "y'", {{"y'", 6}}},
      {"param k = 1, q = k' + 2", "q", {{"q", 2}}},
      {"fn step(x) = 7\nconst pi = 3\na = step(1) + pi", "a", {{"a", 10}}},
      {"input I = 2*k, J\nparam k = 3", "I,J,t,I", {{"I", 6}, {"J", 0}}}};
  for (const auto& [text, save, values] : cases) {
    const Model model = load(text, {.save = {save}});
    EXPECT_EQ(saved_values(model), values) << text;
    const std::string printed = print_model(model);
    EXPECT_EQ(saved_values(load(printed, {.save = {save}})), values) << printed;
  }
}

TEST(Language, ReadsTextAsPeopleSaveIt) {
  std::string little_endian = "\xff\xfe", big_endian = "\xfe\xff";
  for (const char16_t unit : std::u16string(u"# é\r\nstate y = 2\r\ny' = −y")) {
    little_endian += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big_endian += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  for (const std::string& text : std::vector<std::string>{
           "\ufeff# decay\r\nstate y = 2\r\n\r\n\ty' = -y \r\n", "state y = 2\ry' = -y\r",
           "# 5 \xb5m, \xe9\nstate y = 2 # \xb0\ny' = -y", "state\u00a0y\u2009=\u200b2;;y’ = –y",
           "state y = 2\ny′ = −y # ½", little_endian, big_endian})
    EXPECT_EQ(saved_values(load(text, {.save = {"y'"}})), (Values{{"y'", -2}})) << text;
}

TEST(Language, KeepsParametersAndFoldsConstants) {
  const Model model = load("param k = 2\nconst c = 3*2\nstate y = 1\ny' = c*k", {.duration = "c/k"});
  const Expr k = model.parameters.at(0).symbol;
  EXPECT_EQ(model.states.at(0).rate, 6 * k);
  EXPECT_EQ(model.schedule.duration, 6 / k);
  EXPECT_FALSE(model.schedule.start);
}

TEST(Language, UsesFilesBesideTheModelOnce) {
  const test::Scratch scratch;
  scratch.write("a.ode", "use \"./b.ode\"\nuse \"model.ode\"\nfn twice(x) = k*x");
  scratch.write("b.ode", "param k = 2");
  const Model model = importers::load_model_file(
      scratch.write("model.ode", "use “a.ode”\nuse \"b.ode\"\ny = twice(4)"), {.save = {"y"}});
  EXPECT_EQ(saved_values(model), (Values{{"y", 8}}));
  EXPECT_EQ(model.files.size(), 3);
  EXPECT_EQ(model.name, "model");
}

TEST(Language, ReadsEvents) {
  const Model model = load(R"(
    param lag = 2
    state n = 0, v[1..2] = 0
    v' = 1
    when initially go: n { stop }
    when spike: v[i] > 1 for i in 1..2 {
      v[i] = 0
      n = n + 1
    }
    at bolus: 0, [1, 2] + lag {}
    every 24 from lag
    { v = 1, n = 0 })");
  ASSERT_THAT(names_of(model.events), ElementsAre("go", "spike[1]", "spike[2]", "bolus", ""));
  const auto& events = model.events;
  EXPECT_TRUE(events[0].initially && events[0].stops && events[0].condition.is_condition());
  EXPECT_FALSE(events[2].initially || events[2].stops);
  EXPECT_EQ(events[2].assignments.at(0).state, 2);
  EXPECT_EQ(events[2].assignments.at(1).value, model.states[0].symbol + 1);
  EXPECT_EQ(value_of(model, events[3].times.at(2)), 4);
  EXPECT_TRUE(events[4].period.is(24));
  EXPECT_EQ(events[4].from, model.parameters[0].symbol);
  EXPECT_EQ(events[4].assignments.size(), 3);
  EXPECT_TRUE(model.states[0].rate.is(0));
}

TEST(Language, TurnsImplicitEquationsIntoConstraints) {
  const std::pair<const char*, size_t> cases[] = {
      {"2*x' + y' = x\nx' - y' = y", 2}, {"x' = 1\nx' + y' = 2", 1},
      {"x' = 1\nx' = y' + y", 1},        {"x' = y' + 1\ny' = 2*x'", 1},
      {"x' = 1\n0 = y - x", 1},          {"x' = 1; y' = z\nunknown z\nz = x^2", 1}};
  for (const auto& [equations, count] : cases) {
    const Model model = load(std::string("state x = 1, y = 1\n") + equations);
    EXPECT_EQ(model.constraints.size(), count) << equations;
    EXPECT_EQ(std::ranges::count(model.states, Expr{}, &State::rate), count) << equations;
  }
  const Model model = load("state x = 1, y = 1\nx' = 3\nx' + y' = y");
  const Expr y = model.states[1].symbol;
  EXPECT_EQ(model.constraints.at(0).residual, y - (3 + apply(Op::rate, y)));
}

TEST(Language, ReadsSummaries) {
  const Model model =
      load("state x[1..2] = 1\nx' = -x\nwhen low: x[1] < 0.5 {}\nsummary n = count(low)",
           {.summaries = {" max(x) ", "p=peaks(x[1]'', 3)", "time_in(low)", "first(x[2] == 1)",
                          "d = distance(x[1], \"data.csv\")", "lyapunov()"}});
  ASSERT_THAT(names_of(model.summaries), ElementsAre("n", "max(x[1])", "max(x[2])", "p", "time_in(low)",
                                                     "first(x[2] == 1)", "d", "lyapunov()"));
  const auto& summaries = model.summaries;
  EXPECT_EQ(summaries[0].event, 0);
  EXPECT_EQ(summaries[2].subject, model.states[1].symbol);
  EXPECT_EQ(summaries[3].subject, apply(Op::rate, model.states[0].rate));
  EXPECT_EQ(summaries[3].amount, 3);
  EXPECT_EQ(summaries[4].subject, model.events[0].condition);
  EXPECT_EQ(summaries[5].kind, SummaryKind::first);
  EXPECT_EQ(summaries[6].data_file, "data.csv");
}

TEST(Language, TakesLongSumsAndChains) {
  std::string chain;
  for (int i = 0; i < 5000; ++i) chain += "a" + std::to_string(i) + " = a" + std::to_string(i + 1) + " + k\n";
  const std::pair<std::string, double> cases[] = {
      {"a0 = k" + repeated(" + k", 19'999), 20'000},
      {chain + "a5000 = 0", 5000},
      {"a0 = " + repeated("if k > 5 then 0 else ", 2000) + "k", 1},
      {"a0 = " + repeated("(1 + ", 200) + "k" + repeated(")", 200), 201}};
  for (const auto& [text, value] : cases) {
    const Model model = load("param k = 1\n" + text, {.save = {"a0"}});
    EXPECT_EQ(saved_values(model).at("a0"), value);
    EXPECT_EQ(saved_values(load(print_model(model), {.save = {"a0"}})).at("a0"), value);
  }
}

TEST(Language, RefusesWhatIsPastItsLimits) {
  std::string doubling = "fn f0(x) = x + 1\n", nested = doubling;
  for (int i = 1; i <= 1200; ++i) {
    if (i <= 60) doubling += fmt::format("fn f{0}(x) = f{1}(f{1}(x))\n", i, i - 1);
    nested += fmt::format("fn f{}(x) = f{}(x)\n", i, i - 1);
  }
  const std::pair<std::string, const char*> cases[] = {
      {"a = " + repeated("(", 100'000), "limit of 200 levels"},
      {"a = " + repeated("if 1 then ", 10'000), "limit of 200 levels"},
      {"a = " + repeated("2^", 10'000) + "2", "more than 400 levels"},
      {"a = " + repeated("not ", 10'000) + "2", "more than 400 levels"},
      {"a = t" + repeated("'", 10'000), "more than 400 levels"},
      {"a = 1" + repeated("+1", 250'000), "limit of 500000 tokens"},
      {repeated("a;", 250'001), "limit of 250000 statements"},
      {std::string((16 << 20) + 1, ' '), "limit of 16 MiB"},
      {std::string("a\0b", 3), "not a text file"},
      {std::string("\xff\xfe\x00\xd8\x41\x00", 6), "is not valid UTF-16"},
      {nested + "a = f1200(1)", "limit of 1000 levels"},
      {doubling + "a = f60(0)*0", "more than the limit of"},
      {"a = sum(1 for i in 1..1e6, j in 1..1e6)", "more than the limit of"},
      {repeated("a b\n", 50), "There are more errors"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT([&] { load(text); }, ThrowsMessage<UserError>(HasSubstr(message)));
}

TEST(Printer, KeepsALoneElementFromLookingLikeASize) {
  const std::string text = "param w[2..2,3] = 1\n";
  EXPECT_EQ(print_model(load(text)), text);
}

TEST(Printer, WritesReadableSource) {
  const std::string text = R"(param k[1] = 2
param `a b` = -1/0
input I = 0
noise W

state v = -65
unknown z = k[1]

drive = -(v + 40)^2/(k[1] - (I - 1))

v' = if not v > 1 then drive else W
0 = 2^-z - (-2)^z

when initially spike: v >= 30 { v = 0; stop }
at 1, k[1] {}
every dose: 2 from 1 { v = v % 2 }
summary n = count(spike)
summary `a[1]` = apd(v, 0.9)

same = drive
)";
  EXPECT_EQ(print_model(load(text)), text);
}

}  // namespace
}  // namespace odec::model
