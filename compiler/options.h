#pragma once

#include <filesystem>

#include "compiler/derive/derive.h"
#include "compiler/integrate/choice.h"
#include "compiler/model/load.h"

namespace odec {

inline constexpr std::string_view dump_stages[] = {"manifest", "problem",  "kernel",  "gpu-llvm",
                                                   "ptx",      "cpu-llvm", "assembly"};

// In the order of model::Observing and of derive::Records.
inline constexpr std::string_view observing_names[] = {"none", "likelihood", "predictions"};
inline constexpr std::string_view records_names[] = {"doses", "changes", "steady_states"};

// The flags of `odec`; see docs/commands.md.
struct CompileOptions {
  std::filesystem::path model;
  bool reads_stdin = false;  // for the text of `model`, which then only names it and its folder
  model::Request request;
  derive::Choices choices;
  integrate::Expectations expectations;
  std::string method = "auto";
  std::string controller = "predictive";
  std::string precision = "f64";
  std::vector<std::string> without;
  std::vector<std::string> targets{"gpu", "cpu"};
  std::string arch = "sm_75";
  std::string isa;  // empty for this machine's
  int max_registers = 0;
  bool has_plain_layout = false;
  bool has_long_tape = false;
  bool defers_later_passes = false;  // --no-fallback
  std::string pass;                  // the only one to compile, if not empty
  std::string dump;                  // one of `dump_stages`, to print in place of the program

  // These throw UserError for a word that the flag does not take. `check` tries all flags.
  void check() const;
  kernel::Type real() const;
  std::set<abi::Feature> features() const;
  integrate::Controller step_controller() const;
};

}  // namespace odec
