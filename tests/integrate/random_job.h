// A small model with a random mix of the language's features, a random way to solve it, and random ways to
// write it down.
#pragma once

#include <map>
#include <string>

#include "tests/oracle/answers.h"

namespace odec::test {

// The model has a parameter `k`, which makes sense from 0.7 to 2.1. Its solution stays bounded, and is of the
// order of 1 once X, Y and Z are divided by `scale`.
struct RandomJob {
  std::string model;                            // without the definitions of what follows
  std::map<std::string, double> values;         // that may be constants, defaults or flags
  std::vector<std::vector<std::string>> terms;  // f1, f2, …, each in several spellings
  double scale = 1;
  bool is_large = false;   // enough for the code to be rolled, and for a warp to share a run
  bool has_noise = false;  // too faint to matter

  std::map<std::string, std::string> tables;  // by the names of their files
  std::string forcing;                        // the flags that read them
  std::string input = "0";                    // the same as formulas and events, for the reference
  std::string infusion = "0";
  std::string bolus;

  // A delay or a sliding switch that gives the force `extra`, and the same in closed form for the reference.
  std::string extra = "extra = 0\n";
  std::string extra_reference = extra;

  oracle::Question question;
  bool asks_by_formulas = false;  // its intervals are expressions, and its summaries combinations
  bool has_sensitivities = false;
  std::string way;      // the flags that say how to get the answers
  double accuracy = 0;  // that this way should reach

  std::string question_flags() const;
  oracle::Answers reference(double k, double disturbance) const;
};

RandomJob draw_job(unsigned seed);
// One for default settings, which always has narrow features.
RandomJob draw_narrow_job(unsigned seed);

// A model's text, and the flags that give its values.
struct Spelling {
  std::string model;
  std::string flags;
};

// Without flags, all values are in the text, and so the compiler folds them in.
Spelling draw_spelling(const RandomJob& job, unsigned seed, double k, bool uses_flags);

}  // namespace odec::test
