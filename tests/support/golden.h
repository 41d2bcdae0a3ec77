// Test files that hold inputs together with the output expected of them:
//
//   === what the case shows
//   the input
//   --- file other.ode        (any number of these, each followed by the file's content)
//   --- flag --save x         (any number of these)
//   --- output
//   the output
//
// With ODEC_UPDATE_GOLDEN=1 in the environment, the outputs in the file are rewritten.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace odec::test {

struct GoldenCase {
  std::filesystem::path input;  // beside the other files, in a temporary folder that outputs do not show
  std::multimap<std::string, std::string> flags;
};

// `file` is relative to tests/. A UserError's message counts as the output.
void check_golden(const std::filesystem::path& file, const std::string& input_name,
                  const std::function<std::string(const GoldenCase&)>& run);

}  // namespace odec::test
