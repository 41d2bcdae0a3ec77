#include <gmock/gmock.h>

#include "compiler/syntax/parse.h"
#include "tests/support/golden.h"

namespace odec::syntax {
namespace {

std::string errors_in(const SourcePtr& source) {
  Diagnostics diagnostics;
  parse_file(source, diagnostics);
  try {
    diagnostics.throw_if_any();
  } catch (const UserError& error) {
    return error.what();
  }
  return "no errors";
}

TEST(Syntax, ExplainsErrors) {
  test::check_golden("syntax/errors.txt", "model.ode",
                     [](const test::GoldenCase& golden) { return errors_in(read_source(golden.input, {})); });
}

TEST(Syntax, CountsLinesAndColumnsAsEditorsDo) {
  for (const char* text : {"\ufeff\r\n\r\n\tθ = $", "\r\r\tθ = $", "# \xe9\n\n\tθ = $"})
    EXPECT_THAT(errors_in(decode({"a.ode", text})), testing::StartsWith("a.ode:3:6: ")) << text;
}

TEST(Syntax, NamesAWrongEncoding) {
  EXPECT_THAT(errors_in(decode({"a.ode", "\xb5 = 1"})), testing::HasSubstr("save the file as UTF-8"));
}

TEST(Syntax, ShowsOnlyPartOfALongLine) {
  const std::string padding(5000, ' ');
  const std::string message = errors_in(decode({"a.ode", "a = 1" + padding + "$" + padding + "2"}));
  EXPECT_THAT(message, testing::StartsWith("a.ode:1:5006: "));
  EXPECT_LT(message.size(), 500);
}

TEST(Syntax, KnowsWhichNamesNeedBackticks) {
  for (const char* name : {"x", "_1", "σ₂", "i_Na.m", "a.1"}) EXPECT_TRUE(is_plain_name(name)) << name;
  for (const char* name : {"", "1a", "a.", "a b", " a", "a#", "if", "[Ca]"})
    EXPECT_FALSE(is_plain_name(name)) << name;
}

}  // namespace
}  // namespace odec::syntax
