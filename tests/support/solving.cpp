#include "tests/support/solving.h"

#include "runtime/cli/command_line.h"
#include "runtime/device/device.h"

namespace odec::test {

std::vector<std::string> split_arguments(const std::string& line) {
  std::vector<std::string> words;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && c == ' ') continue;
    if (quote == 0 && (i == 0 || line[i - 1] == ' ')) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '\'' || c == '"')))
      quote = c == quote ? '\0' : c;
    else
      words.back() += c;
  }
  return words;
}

Options options_for(std::string_view model_text, const std::string& flags, std::string_view device) {
  Options options{.source = std::string(model_text),
                  .device = std::string(device),
                  .compiler = ODEC_BUILD_DIR "/bin/odec",
                  .cache = ODEC_BUILD_DIR "/tests/cache"};
  parse_command_line(split_arguments("model.ode " + flags), options);
  return options;
}

Result solve(std::string_view model_text, const std::string& flags, std::string_view device) {
  return Solver(options_for(model_text, flags, device)).solve();
}

std::string csv(const Result& result, std::string_view table) {
  std::string text;
  write_csv(result, table, [&](std::string_view piece) { text += piece; });
  return text;
}

void skip_without(std::string_view device) {
  if (device == "cpu") return;
  if (const GpuCensus census = count_gpus(); census.count == 0) GTEST_SKIP() << "No GPU: " << census.why_none;
}

}  // namespace odec::test
