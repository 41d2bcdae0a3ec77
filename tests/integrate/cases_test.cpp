// Runs the files in cases/, which hold models with known answers:
//
//   === what the case shows
//   the model
//   --- file drive.csv                  (any number of these, each followed by the file's content)
//   --- solve --duration 2              (any number of these, each followed by what belongs to it)
//   --- also taylor, --precision f32    (solve again with each of these methods or flags)
//   --- expect final within 1e-6 or 0   (a table; a relative and an absolute tolerance, both optional)
//   x: exp(-2), nan, < 5                (a column, with a formula or a bound for each row)
//   status: ok, stopped|max_steps
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <sstream>

#include "compiler/model/load.h"
#include "tests/support/scratch.h"
#include "tests/support/solving.h"

namespace odec {
namespace {

using Words = std::vector<std::string>;

struct Expectation {
  std::string table;
  double relative = 2e-5;
  double absolute = 1e-12;
  std::string columns;
};

struct Solve {
  std::string flags;
  Words variants{""};
  std::vector<Expectation> expectations;
};

struct Case {
  std::string name;
  std::string model;
  std::map<std::string, std::string> files;
  std::vector<Solve> solves;
};

Words split(std::string_view text, std::string_view separator) {
  Words words;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find(separator, at), text.size());
    words.emplace_back(text.substr(at, end - at));
    at = end + separator.size();
  }
  return words;
}

std::string as_identifier(const std::string& sentence) {
  std::string name;
  for (const std::string& word : split(sentence, " ")) name += char(std::toupper(word[0])) + word.substr(1);
  std::erase_if(name, [](char c) { return std::isalnum(c) == 0; });
  return name;
}

// Returns where the lines after the directive go.
std::string* read_directive(const std::string& line, Case& current) {
  const Words words = split(line, " ");
  const std::string rest = line.substr(line.find(' ', words[0].size() + 1) + 1);
  if (words[1] == "file") return &current.files[rest];
  if (words[1] == "solve") return &current.solves.emplace_back(Solve{rest}).flags;
  Solve& solve = current.solves.at(current.solves.size() - 1);
  if (words[1] == "also") {
    for (const std::string& variant : split(rest, ", "))
      solve.variants.push_back(variant.starts_with('-') ? variant : "--method " + variant);
    return &solve.flags;
  }
  Expectation& expectation = solve.expectations.emplace_back(Expectation{words[2]});
  if (words.size() > 4) expectation.relative = std::stod(words[4]);
  if (words.size() > 6) expectation.absolute = std::stod(words[6]);
  return &expectation.columns;
}

std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases;
  std::string* section = nullptr;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("=== "))
      section = &cases.emplace_back(Case{as_identifier(line.substr(4))}).model;
    else if (line.starts_with("--- "))
      section = read_directive(line, cases.back());
    else if (!line.empty())
      *section += line + "\n";
  }
  return cases;
}

// Only a heading may hold a comma, and is then quoted.
std::map<std::string, Words> columns_of(const std::string& csv) {
  std::istringstream lines(csv);
  std::string line;
  std::getline(lines, line);
  Words header;
  const std::regex heading(R"re("([^"]*)"|([^,]+))re");
  for (std::sregex_iterator match(line.begin(), line.end(), heading); match != std::sregex_iterator();
       ++match)
    header.push_back(match->str(1) + match->str(2));
  std::map<std::string, Words> columns;
  while (std::getline(lines, line)) {
    const Words cells = split(line, ",");
    for (size_t i = 0; i < header.size(); ++i) columns[header[i]].push_back(cells.at(i));
  }
  return columns;
}

bool matches(const std::string& column, const std::string& wanted, const std::string& cell,
             const Expectation& tolerances) {
  if (column == "status" || column == "event") return std::ranges::contains(split(wanted, "|"), cell);
  const double value = std::strtod(cell.c_str(), nullptr);
  if (wanted == "nan") return std::isnan(value);
  if (wanted.starts_with('<')) return value < std::stod(wanted.substr(1));
  const double exact = model::evaluate_constant("expected", wanted);
  return std::abs(value - exact) <= tolerances.relative * std::abs(exact) + tolerances.absolute;
}

void check(const Result& result, const Expectation& expectation) {
  std::map<std::string, Words> columns = columns_of(test::csv(result, expectation.table));
  std::istringstream lines(expectation.columns);
  for (std::string line; std::getline(lines, line);) {
    const Words sides = split(line, ": "), wanted = split(sides.at(1), ", "), &cells = columns[sides[0]];
    EXPECT_TRUE(std::ranges::equal(
        wanted, cells,
        [&](const auto& one, const auto& cell) { return matches(sides[0], one, cell, expectation); }))
        << "expected " << line << "\nbut got " << testing::PrintToString(cells);
  }
}

class CaseTest : public testing::Test {
 public:
  CaseTest(Case known, std::string device) : case_(std::move(known)), device_(std::move(device)) {}

  void SetUp() override { test::skip_without(device_); }

  void TestBody() override {
    const test::WorkingFolder folder;
    for (const auto& [name, content] : case_.files) folder.write(name, content);
    for (const Solve& solve : case_.solves)
      for (const std::string& variant : solve.variants) run(solve, variant);
  }

 private:
  void run(const Solve& solve, const std::string& variant) const {
    SCOPED_TRACE(solve.flags + " " + variant);
    Options options = test::options_for(case_.model, solve.flags + " " + variant, device_);
    options.log_events = std::ranges::contains(solve.expectations, "events", &Expectation::table);
    if (variant.ends_with("f32")) options.rtol = std::max(options.rtol, 0x1p-23);  // a finer one is refused
    const Result result = Solver(options).solve();
    for (Expectation expectation : solve.expectations) {
      if (variant.ends_with("f32")) expectation.relative = std::max(expectation.relative, 1e-4);
      check(result, expectation);
    }
  }

  Case case_;
  std::string device_;
};

const bool are_registered = [] {
  for (const auto& file : std::filesystem::directory_iterator(ODEC_SOURCE_DIR "/tests/integrate/cases"))
    for (const Case& known : read_cases(file.path()))
      for (const std::string device : {"cpu", "gpu"})
        testing::RegisterTest((as_identifier(file.path().stem()) + "Cases").c_str(),
                              (known.name + "/" + device).c_str(), nullptr, nullptr, __FILE__, __LINE__,
                              [=] { return new CaseTest(known, device); });
  return true;
}();

}  // namespace
}  // namespace odec
