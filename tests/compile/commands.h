#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <filesystem>
#include <string>

namespace odec::test {

struct Outcome {
  int status;
  std::string output;  // both streams
};

inline Outcome run_in(const std::filesystem::path& folder, const std::string& command) {
  const std::string line = "cd '" + folder.string() + "' && " + command + " 2>&1";
  std::FILE* const pipe = popen(line.c_str(), "r");  // NOLINT(bugprone-command-processor)
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

inline Outcome odec_in(const std::filesystem::path& folder, const std::string& arguments) {
  return run_in(folder, "'" ODEC_BUILD_DIR "/bin/odec' " + arguments);
}

}  // namespace odec::test
