#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

namespace odec {
namespace {

namespace fs = std::filesystem;

const std::string instruction_sets = "runtime/platform/instruction_sets.h";

// What the files in each folder, or below it, may include beside their own and compiler/support. A folder
// that is not listed goes by the nearest one above it.
const std::map<std::string, std::vector<std::string>> allowed{
    {"compiler", {"compiler/", "runtime/abi/", instruction_sets}},
    {"compiler/support", {"runtime/include/odec/errors.h"}},
    {"compiler/syntax", {"grammar/", "antlr4"}},
    {"compiler/symbolic", {}},
    {"compiler/model", {"compiler/syntax/", "compiler/symbolic/", "runtime/tables/array_file.h"}},
    {"compiler/import", {"compiler/syntax/", "compiler/model/"}},
    {"compiler/derive", {"compiler/model/", "compiler/symbolic/"}},
    {"compiler/kernel", {"compiler/symbolic/", "runtime/abi/"}},
    {"compiler/numerics", {"compiler/kernel/", "compiler/symbolic/"}},
    {"compiler/integrate",
     {"compiler/derive/", "compiler/numerics/", "compiler/kernel/", "compiler/symbolic/", "runtime/abi/"}},
    {"compiler/codegen", {"compiler/kernel/", "runtime/abi/", instruction_sets, "llvm/", "lld/"}},
    {"compiler/batch",
     {"compiler/codegen/", "compiler/numerics/", "compiler/kernel/", "runtime/abi/", instruction_sets}},
    {"runtime", {"runtime/"}},
    {"runtime/abi", {"runtime/include/odec/columns.h"}},
    {"runtime/include", {}},
    {"runtime/platform", {}},
    {"runtime/tables", {"runtime/platform/", "runtime/include/odec/number_array.h"}},
    {"runtime/device", {"runtime/abi/", "runtime/platform/"}},
    {"runtime/program", {"runtime/abi/", "runtime/platform/"}},
    {"runtime/results",
     {"runtime/abi/", "runtime/options/message.h", "runtime/platform/", "runtime/tables/"}},
    {"runtime/options", {"runtime/abi/", "runtime/program/", "runtime/tables/array_file.h"}},
    {"runtime/job",
     {"runtime/abi/", "runtime/options/", "runtime/platform/", "runtime/program/", "runtime/results/",
      "runtime/tables/"}},
    {"runtime/execution",
     {"runtime/abi/", "runtime/device/", "runtime/job/", "runtime/options/", "runtime/platform/",
      "runtime/program/", "runtime/results/"}},
    {"runtime/cli", {}},
    {"runtime/python", {}},
};

// Of all libraries, only these two are confined to a folder. The runtime's public headers are open to all of
// it.
bool may_include(const std::string& folder, const std::string& header) {
  const auto is_within = [&](const std::string& prefix) { return header.starts_with(prefix); };
  const std::string governed[] = {"compiler/", "runtime/", "grammar/", "llvm/", "lld/", "antlr4"};
  if (header.starts_with("odec/")) return folder.starts_with("runtime");
  return std::ranges::none_of(governed, is_within) || is_within(folder + "/") ||
         is_within("compiler/support/") || std::ranges::any_of(allowed.at(folder), is_within);
}

TEST(Layers, IncludeOnlyWhatLiesBelowThem) {
  const fs::path root = ODEC_SOURCE_DIR;
  int includes = 0;
  for (const char* top : {"compiler", "runtime"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / top)) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
      fs::path folder = entry.path().lexically_relative(root);
      while (!allowed.contains(folder)) folder = folder.parent_path();
      std::ifstream file(entry.path());
      for (std::string line; std::getline(file, line);) {
        if (!line.starts_with("#include ")) continue;
        EXPECT_TRUE(may_include(folder, line.substr(std::string_view("#include <").size())))
            << entry.path() << ": " << line;
        ++includes;
      }
    }
  }
  EXPECT_GT(includes, 500);
}

}  // namespace
}  // namespace odec
