// A small model with a random mix of the language's features, and a random way to solve it.
#pragma once

#include <map>
#include <string>

namespace odec::test {

// The model has a parameter `k`, which makes sense from 0.7 to 2.1. Its solution stays bounded, and is of the
// order of 1 once it is divided by `scale`.
struct RandomJob {
  std::string model;  // but for the definition of W
  double scale = 1;
  bool has_noise = false;                     // too faint to matter
  std::map<std::string, std::string> tables;  // by the names of their files

  std::string question;  // the flags that say what is wanted

  bool has_sensitivities = false;
  std::string way;      // the flags that say how to get it
  double accuracy = 0;  // that this way should reach

  std::string text(bool with_noise) const { return model + (with_noise ? "noise W\n" : "W = 0\n"); }
};

RandomJob draw_job(unsigned seed);

}  // namespace odec::test
