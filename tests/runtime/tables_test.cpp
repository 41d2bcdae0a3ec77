#include <gmock/gmock.h>

#include <cmath>

#include "compiler/support/errors.h"
#include "runtime/job/interpolation.h"
#include "runtime/program/cache.h"
#include "runtime/tables/npy.h"
#include "runtime/tables/table.h"
#include "tests/support/scratch.h"

namespace odec {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Table read(const std::string& content) {
  const test::Scratch scratch;
  return read_table({scratch.write("runs.csv", content)}, [](std::string_view name) {
    return name == "a" || name == "b" || name == "w[1,2]" ? CellKind::number : CellKind::unknown;
  });
}

std::string utf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Tables, ReadTheSameHoweverTheyWereSaved) {
  const std::string forms[] = {
      "a,b\n1.5,2\n-3,4e3\n",
      "a,b\n1.5,2\n-3,4000",
      "\ufeff\"a\",\"b\"\r\n\"1.5\",\"2\"\r\n-3,4E+03\r\n,\r\n",
      "a,b\r1.5,2\r-3,4000\r",
      "a;b\n1,5;2\n-3;4000,0\n",
      "sep=;\na;b;\n1,500;2;\n-3;4000;\n",
      "a,b\n\"1,5\",2\n-3,4000\n",
      "a\tb\n1.5\t2\n\n-3\t4000\n",
      "a|b\n1.5|2\n-3|4000\n",
      " a , b \n +1.5 , 2 \n \u22123 , 4d3 \n",
      "# a b\n1.5   2\n  -3 4000 \n",
      "# made by a script, with 2 columns\n# a,b\n1.5,2\n# a \" remark\n-3,4000\n",
      "Sweep of a and b\nExported,2024\n\na,b\n1.5,2\n-3,4000\n",
      ",a,b\n0,1.5,2\n1,-3,4000\n",
      "Unnamed: 0,a,b\nfirst,1.5,2\nsecond,-3,4000\n",
      "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" -3 4000\n",
      "a\tb\nfirst\t1.5\t2\nsecond\t-3\t4000\n",
      "a;b\n1.500;2\n-3.0;4000\n",
      ",,\n,a,b,\n,1.5,2,\n,-3,4000,\n",
      utf16("a\tb\r\n1.5\t2\r\n-3\t4000\r\n"),
  };
  for (const std::string& form : forms) {
    SCOPED_TRACE(form);
    const Table table = read(form);
    ASSERT_EQ(table.columns.size(), 2);
    EXPECT_EQ(table.columns[0].name + table.columns[1].name, "ab");
    EXPECT_THAT(table.columns[0].numbers, ElementsAre(1.5, -3));
    EXPECT_THAT(table.columns[1].numbers, ElementsAre(2, 4000));
  }
}

TEST(Tables, KeepACommaInAnIndexOrASingleColumn) {
  EXPECT_EQ(read("a,w[1,2]\n1,2\n").columns[1].name, "w[1,2]");
  EXPECT_THAT(read("a\n0,25\n3\n").columns[0].numbers, ElementsAre(0.25, 3));
}

TEST(Tables, NameTheLineAndTheCauseOfAFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"a\n1\n\ntwo\n", "runs.csv:4: `two` in the column `a` is not a number"},
      {"a,b\n1,2\n3,\n", "runs.csv:3: the cell for `b` is empty"},
      {"a,b\n1,2\n3\n", "runs.csv:3: the cell for `b` is empty"},
      {"a\n1\n\"\"\n2\n", "runs.csv:3: the cell for `a` is empty"},
      {"a,b\n#N/A,2\n", "runs.csv:2: `#N/A`"},
      {"a,b\n1,5,2\n", "runs.csv:2: `2` in cell 3 has no heading"},
      {"a,b\n1,2\n\"3,4\n", "runs.csv:3: a quote is never closed"},
      {"a,b\n\"1,234\",2\n", "may be a decimal mark or a thousands separator"},
      {"a;b\n1;2\n1.200;3\n",
       "runs.csv:3: the point in `1.200` may be a decimal mark or a thousands separator"},
      {"\"a\",\"b\"\n\"1\",\"5\",\"2\"\n", "has no heading"},
      {"a;b\n1,5;1.234\n", "use one decimal mark"},
      {"a;b\n1.234,5;1\n", "without thousands separators"},
      {"a,a\n1,2\n", "runs.csv:1: the column `a` appears twice"},
      {"1,2\n3,4\n", "has no header"},
      {"", "has no header"},
      {"a,b\n", "has no rows"},
      {"a\0b"s, "is not text"},
      {"PK\3\4 cut short", "is damaged"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_THAT([&] { read(content); }, ThrowsMessage<UserError>(HasSubstr(message))) << content;
}

TEST(Tables, KnowTheLineOfEachRow) {
  const Table table = read("title\na\n1\n2\n\n3\n");
  EXPECT_THAT(table.where(), testing::EndsWith(":2"));
  EXPECT_THAT(table.where(1), testing::EndsWith(":4"));
  EXPECT_THAT(table.where(2), testing::EndsWith(":6"));
}

TEST(Npy, RefusesAnArrayThatIsCutShort) {
  const std::string header = npy_header(Type::i32, std::vector<std::int64_t>{2});
  EXPECT_THAT(to_doubles(parse_npy(header + "\7\0\0\0\xff\xff\xff\xff"s, "x"), "x"), ElementsAre(7, -1));
  EXPECT_THROW(parse_npy(header + "\7\0\0\0"s, "x"), UserError);
  EXPECT_THROW(parse_npy(header.substr(0, 20), "x"), UserError);
}

std::string npy(char version, const std::string& header, const std::string& data) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, 0) + header + data;
}

TEST(Npy, ReadsWhatTheFormatAllows) {
  for (const std::string& content :
       {npy(1, "{'descr': '<i2', 'fortran_order': False, 'shape': (2L,), }", "\7\0\1\0"s),
        npy(2, R"({"shape":(1,2),"fortran_order":False,"descr":">i2"})", "\0\7\0\1"s),
        npy(3, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 1)}", "\7\1")})
    EXPECT_THAT(to_doubles(parse_npy(content, "x"), "x"), ElementsAre(7, 1)) << content;
}

TEST(Npy, NamesWhatItCannotRead) {
  const std::pair<std::string, std::string> cases[] = {
      {npy(4, "{'descr': '|u1', 'shape': ()}", "a"), "version 4"},
      {npy(1, "{'descr': [('a', '|u1')], 'shape': (1,)}", "a"), "structured"},
      {npy(1, "{'descr': '<f2', 'shape': (1,)}", "ab"), "the dtype `<f2`"},
      {npy(1, "{'descr': '<i2', 'shape': (1.5,)}", "abc"), "not a whole"},
      {npy(1, "{'descr': '|u1', 'shape': (4e15, 4e15, 0)}", ""), "not a whole"},
      {npy(1, "{'descr': '|u1'}", "a"), "not a whole"}};
  for (const auto& [content, message] : cases)
    EXPECT_THAT([&] { parse_npy(content, "x"); }, ThrowsMessage<UserError>(HasSubstr(message))) << content;
}

TEST(Interpolation, ASplineReproducesACubicUpToAJump) {
  const auto f = [](double t) { return ((t - 2) * t + 0.5) * t + 1; };
  const std::vector<double> times{0, 0.3, 1, 1.2, 2.5, 4, 4, 5};
  std::vector<Cubic> pieces{{f(0)}, {f(0.3)}, {f(1)}, {f(1.2)}, {f(2.5)}, {f(4)}, {40}, {50}};
  interpolate(Interpolation::cubic, times, pieces);
  for (int i = 0; i < 5; ++i) {
    const double s = 0.4 * (times[i + 1] - times[i]);
    EXPECT_NEAR(((pieces[i][3] * s + pieces[i][2]) * s + pieces[i][1]) * s + pieces[i][0], f(times[i] + s),
                1e-12);
  }
  EXPECT_THAT(pieces[6], ElementsAre(40, 10, 0, 0));
}

TEST(Cache, MissesADamagedEntryAndKeepsWithinItsLimit) {
  const test::Scratch scratch;
  const Cache cache(scratch.path(), 2500);
  const auto own_file = scratch.write("notes.txt", std::string(5000, 'n'));
  const auto age_all = [&] {
    for (const auto& file : std::filesystem::directory_iterator(scratch.path()))
      last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  };
  const std::string content(1000, 'c');
  cache.store("used", content);
  cache.store("unused", content);
  age_all();
  EXPECT_EQ(cache.find("used"), content);
  cache.store("new", content);
  EXPECT_EQ(cache.find("unused"), std::nullopt);
  EXPECT_EQ(cache.find("used"), content);
  EXPECT_TRUE(exists(own_file));

  for (const auto& file : std::filesystem::directory_iterator(scratch.path())) resize_file(file, 500);
  EXPECT_EQ(cache.find("new"), std::nullopt);
  cache.store("new", content);
  EXPECT_EQ(cache.find("new"), content);
}

}  // namespace
}  // namespace odec
