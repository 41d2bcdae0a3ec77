// The compiler as a library: a model file in, a program folder out.
#pragma once

#include <filesystem>
#include <map>

#include "compiler/derive/derive.h"
#include "compiler/integrate/choice.h"
#include "compiler/model/load.h"
#include "compiler/stopwatch.h"

namespace odec {

// The flags of `odec`; see docs/commands.md.
struct CompileOptions {
  std::filesystem::path model;
  bool reads_stdin = false;  // for the text of `model`, which then only names it and its folder
  model::Request request;
  derive::Choices choices;
  integrate::Expectations expectations;
  std::string method = "auto";
  std::string controller;
  std::string precision = "f64";
  std::vector<std::string> without;
  std::vector<std::string> targets{"gpu", "cpu"};
  std::string arch = "sm_75";
  std::string isa;  // empty for this machine's
  int max_registers = 0;
  bool defers_fallback = false;
};

// The content of each file, by its path within the folder.
using ProgramFiles = std::map<std::filesystem::path, std::string>;

// These throw UserError for a wrong model or option.
model::Model load_model(const CompileOptions& options);
ProgramFiles compile(const CompileOptions& options, Stopwatch& stopwatch);

inline constexpr std::string_view stage_names[] = {"manifest", "problem",  "kernel",  "gpu-llvm",
                                                   "ptx",      "cpu-llvm", "assembly"};
std::string dump(const CompileOptions& options, std::string_view stage);

// Replaces an earlier program, but nothing else.
void write_program(const std::filesystem::path& folder, const ProgramFiles& files);

}  // namespace odec
