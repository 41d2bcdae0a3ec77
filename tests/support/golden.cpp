#include "tests/support/golden.h"

#include <gtest/gtest.h>

#include <fstream>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "compiler/support/text.h"
#include "tests/support/scratch.h"

namespace odec::test {
namespace {

struct WrittenCase {
  std::string head;  // all before the output
  std::map<std::string, std::string> files;
  std::multimap<std::string, std::string> flags;
  std::string output;
};

std::vector<WrittenCase> read_cases(const std::filesystem::path& path, const std::string& input_name) {
  std::vector<WrittenCase> cases;
  std::string* section = nullptr;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("=== ")) cases.emplace_back();
    WrittenCase& current = cases.at(cases.size() - 1);
    if (section != &current.output) current.head += line + "\n";
    const std::string argument = line.substr(std::min(line.size(), std::string_view("--- file ").size()));
    if (line.starts_with("=== "))
      section = &current.files[input_name];
    else if (line.starts_with("--- file "))
      section = &current.files[argument];
    else if (line.starts_with("--- flag "))
      current.flags.emplace(argument.substr(0, argument.find(' ')), argument.substr(argument.find(' ') + 1));
    else if (line == "--- output")
      section = &current.output;
    else
      *section += line + "\n";
  }
  return cases;
}

std::string output_of(const WrittenCase& written, const std::string& input_name,
                      const std::function<std::string(const GoldenCase&)>& run) {
  const Scratch scratch;
  for (const auto& [name, content] : written.files) scratch.write(name, content);
  std::string output;
  try {
    output = run({scratch.path() / input_name, written.flags});
  } catch (const UserError& error) {
    output = error.what();
  }
  return std::string(trimmed(replaced(output, scratch.path().string() + "/", "")));
}

}  // namespace

void check_golden(const std::filesystem::path& file, const std::string& input_name,
                  const std::function<std::string(const GoldenCase&)>& run) {
  const std::filesystem::path path = ODEC_TESTS_FOLDER / file;
  const std::vector<WrittenCase> cases = read_cases(path, input_name);
  ASSERT_FALSE(cases.empty()) << path;
  const bool updates = std::getenv("ODEC_UPDATE_GOLDEN") != nullptr;
  std::string updated;
  for (const WrittenCase& written : cases) {
    const std::string output = output_of(written, input_name, run);
    updated += (updated.empty() ? "" : "\n") + written.head + output + "\n";
    EXPECT_TRUE(updates || output == trimmed(written.output)) << written.head << output << "\n--- expected\n"
                                                              << written.output;
  }
  if (updates) write_file(path, updated);
}

}  // namespace odec::test
