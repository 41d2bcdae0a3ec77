#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace odec {

int process_id();
std::filesystem::path own_executable();

struct ProcessOutcome {
  int exit_status = 0;
  std::string signal;  // the name of the one that ended it, if any
  std::string output;
  std::string errors;
};

// Runs a program to its end. `meanwhile`, if given, is called some ten times a second. The program is killed
// if that throws, or if this process dies.
ProcessOutcome run_process(std::vector<std::string> command, std::string_view input,
                           const std::function<void()>& meanwhile);

}  // namespace odec
