#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "compiler/import/load.h"
#include "compiler/model/print.h"
#include "compiler/support/errors.h"
#include "tests/model/inspect.h"
#include "tests/support/golden.h"

namespace odec::importers {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string translation(const test::GoldenCase& golden) {
  std::string text = print_model(load_model_file(golden.input));
  EXPECT_NO_THROW(load_model({"printed.ode", text})) << text;
  return text;
}

TEST(Import, TranslatesCellml) { test::check_golden("import/cellml.txt", "model.cellml", translation); }
TEST(Import, TranslatesSbml) { test::check_golden("import/sbml.txt", "model.xml", translation); }
TEST(Import, TranslatesXppaut) { test::check_golden("import/xpp.txt", "model.ode", translation); }

double value_of_y(const std::string& text) {
  return test::saved_values(load_model({"model", text}, {.save = {"y"}})).at("y");
}

std::string sbml_with(const std::string& mathml) {
  return R"(<sbml level="3"><model><listOfParameters><parameter id="y"/></listOfParameters><listOfRules>)"
         R"(<assignmentRule variable="y"><math>)" +
         mathml + "</math></assignmentRule></listOfRules></model></sbml>";
}

std::string applied(const std::string& head, std::initializer_list<double> numbers,
                    const std::string& qualifier = "") {
  std::string text = "<apply><" + head + "/>" + qualifier;
  for (const double number : numbers) text += "<cn>" + std::to_string(number) + "</cn>";
  return text + "</apply>";
}

TEST(Import, EvaluatesMathml) {
  const std::pair<std::string, double> cases[] = {
      {R"(<cn type="e-notation"> 1.5 <sep/> -2 </cn>)", 0.015},
      {R"(<cn type="rational">1<sep/>4</cn>)", 0.25},
      {"<semantics><pi/><annotation/></semantics>", std::numbers::pi},
      {R"(<csymbol definitionURL="http://www.sbml.org/sbml/symbols/avogadro"/>)", 6.02214179e23},
      {"<piecewise><piece><cn>1</cn><false/></piece><piece><cn>2</cn><true/></piece></piecewise>", 2},
      {applied("plus", {}), 0},
      {applied("times", {}), 1},
      {applied("times", {2, 3, 4}), 24},
      {applied("minus", {2}), -2},
      {applied("minus", {2, 5}), -3},
      {applied("power", {2, 5}), 32},
      {applied("and", {5}), 1},
      {applied("or", {0, 0}), 0},
      {applied("xor", {1, 1, 1}), 1},
      {applied("not", {0}), 1},
      {applied("lt", {1, 2, 3}), 1},
      {applied("geq", {3, 1, 2}), 0},
      {applied("root", {9}), 3},
      {applied("root", {-8}, "<degree><cn>3</cn></degree>"), -2},
      {applied("log", {100}), 2},
      {applied("log", {8}, "<logbase><cn>2</cn></logbase>"), 3},
      {applied("ln", {2}), std::numbers::ln2},
      {applied("ceiling", {-1.5}), -1},
      {applied("arcsec", {2}), std::numbers::pi / 3},
      {applied("rem", {-7, 2}), -1},
      {applied("max", {1, 7, 2}), 7},
      {applied("factorial", {4}), 24}};
  for (const auto& [mathml, value] : cases) EXPECT_DOUBLE_EQ(value_of_y(sbml_with(mathml)), value) << mathml;
}

TEST(Import, FollowsXppautsArithmetic) {
  // XPPAUT 6.11 gives these values.
  const std::pair<std::string, double> cases[] = {{"2^3^2", 64},
                                                  {"-2^2", -4},
                                                  {"1+1<1", 1},
                                                  {"2*3>4", 0},
                                                  {"1<2&2<3", 1},
                                                  {"0|1+1", 2},
                                                  {"3<2^2", 0},
                                                  {"not(0)*3", 3},
                                                  {"mod(-1,3)", 2},
                                                  {"mod(7,-3)", 1},
                                                  {"mod(-7,-3)", -4},
                                                  {"mod(-6,-3)", 0},
                                                  {"heav(0)", 1},
                                                  {"lgamma(2)", 0},
                                                  {"flr(-1.5)", -2},
                                                  {"sum(1,10)of(i')", 55},
                                                  {"if(0)then(1)else(2)+1", 3}};
  for (const auto& [formula, value] : cases) EXPECT_EQ(value_of_y("aux y=" + formula), value) << formula;
}

TEST(Import, InterpolatesXppautsTables) {
  for (const auto& [x, value] : {std::pair("1.5", 2.5), {"2", 4}, {"-1", -1}, {"4", 14}})
    EXPECT_DOUBLE_EQ(value_of_y(std::string("table f % 4 0 3 t^2\naux y=f(") + x + ")"), value);
}

TEST(Import, LetsFlagsOverrideXppautsOptions) {
  const model::Model model = load_model({"model.ode", "x'=1\r\n@ T0=2, TOTAL=30\r\n"}, {.duration = "5"});
  EXPECT_TRUE(model.schedule.start.is(2));
  EXPECT_TRUE(model.schedule.duration.is(5));
}

TEST(Import, ReadsXmlAsPeopleSaveIt) {
  const std::string body = sbml_with("<cn>2</cn>");
  for (const std::string& text : {"\ufeff<?xml version='1.0'?>\r\n" + body, "\n <?xml version='1.0'?>" + body,
                                  "<?xml version='1.0' encoding='ISO-8859-1'?><!-- \xb5 -->" + body})
    EXPECT_EQ(value_of_y(text), 2);
}

TEST(Import, TakesLongSumsButNotEndlessNesting) {
  const auto nested_sum = [](int terms) {
    std::string open, close;
    for (int i = 0; i < terms; ++i) {
      open += "<apply><plus/>";
      close += "<cn>1</cn></apply>";
    }
    return sbml_with(open + "<cn>0</cn>" + close);
  };
  EXPECT_EQ(value_of_y(nested_sum(900)), 900);
  std::string wide = "<model>";
  for (int i = 0; i < 1'000'000; ++i) wide += "<a/>";
  const std::pair<std::string, const char*> cases[] = {
      {nested_sum(100'000), "limit of 1000 elements"},
      {wide, "limit of 1000000 elements"},
      {"aux y=" + std::string(50'000, '('), "limit of 200 levels"},
      {"aux y=" + std::string(200'000, '1'), "limit of 100000 characters"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT([&] { value_of_y(text); }, ThrowsMessage<UserError>(HasSubstr(message)));
}

}  // namespace
}  // namespace odec::importers
