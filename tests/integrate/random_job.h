// A small model with a random mix of the language's features, and a random way to solve it.
#pragma once

#include <filesystem>
#include <string>

namespace odec::test {

// The model has a parameter `k`, which makes sense from 0.7 to 2.1. Its solution stays bounded, and is of the
// order of 1 once it is divided by `scale`.
struct RandomJob {
  std::string model;
  double scale = 1;
  std::string inputs;  // tables, or empty
  std::string doses;

  std::string question;  // the flags that say what is wanted
  double recording_start = 0;
  bool has_sensitivities = false;
  std::string way;      // the flags that say how to get it
  double accuracy = 0;  // that this way should reach

  // `question`, with the tables as files in the folder.
  std::string question_in(const std::filesystem::path& folder) const;
};

RandomJob draw_job(unsigned seed);

}  // namespace odec::test
