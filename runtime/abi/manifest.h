// What a program folder says about itself, in manifest.json.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/abi/columns.h"
#include "runtime/abi/features.h"
#include "runtime/abi/kernel.h"
#include "runtime/abi/steady_state.h"

namespace odec::abi {

// Changes whenever the manifest or the kernels' arguments do. A program of another version is compiled again.
inline constexpr int program_version = 3;
inline constexpr std::uint64_t program_file_limit = 256 << 20;

// One launch for each chunk of runs. A chunk goes through the passes in order. A kernel that cannot finish a
// run ends it with a mark (see abi::Status), and the next pass that takes this mark solves the run anew.
struct Pass {
  std::string kernel;           // schedule_kernel or solve_kernel
  std::string method;           // of a solve kernel
  std::string family;           // of that method, as its file in stdlib/methods has it
  std::optional<Status> takes;  // absent for all runs
  // The subfolder that holds the kernel's program, or empty for this one. That program has the same inputs
  // and outputs. After `odec --no-fallback` the subfolder is missing, and `odec --pass NAME` compiles it.
  std::string program;
};

// What is known of a parameter or an initial value that can be given at run time.
struct SettableValue {
  bool is_state = false;
  std::optional<double> default_value;  // absent where it follows from other settable values
};

// A parameter that is too large for its elements to be settable one by one. It is replaced whole.
struct MatrixParameter {
  std::string name;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t offset = 0;  // in entries of the buffer of matrices
};

struct GpuCode {
  std::string file;
  std::string arch;  // the oldest that can run it, such as "sm_75"
  int block_size = 0;
  int lanes = 0;  // runs that a warp solves at once
  std::int64_t workspace_bytes = 0;
};

struct CpuCode {
  std::string file;  // bytecode, or a library that needs libsleef.so.3 loaded with RTLD_GLOBAL first
  std::string isa;   // one of platform::instruction_sets
  int lanes = 0;
  std::int64_t workspace_bytes = 0;
};

struct SourceFile {
  std::string path;
  std::string text;
};

struct Manifest {
  int version = program_version;
  std::string name;
  std::vector<SourceFile> sources;  // the model first, then the files it uses

  std::string precision;  // "f32" or "f64"
  std::string method;     // of the pass that solves all runs
  std::string controller;
  bool adaptive = true;  // false where the method needs `dt`
  std::vector<Pass> passes;
  std::int64_t handover = 0;  // how many values of each run the passes hand to one another
  std::vector<std::string> features;
  std::int64_t step_cost = 0;  // roughly the arithmetic operations in a step

  Columns settable;                            // a state goes by its own name
  std::vector<SettableValue> settable_values;  // one for each of them
  std::map<std::string, double> constants;     // those that are single numbers, as compiled in
  std::vector<MatrixParameter> matrices;
  std::int64_t matrix_bytes = 0;  // of the buffer, which also has the matrices that are no parameters
  Columns folded;                 // parameters and states that `--vary` left out
  Columns sensitivities;          // parameters and states that the outputs are differentiated by
  bool is_continuable = false;    // `settable` ends with the first values of the states' sensitivities
  std::string gradient;           // the only output that is differentiated, if not empty
  std::string gradient_mode;      // then "forward" or "reverse"
  Columns states;
  Columns final;  // the states, then the other saved names, then the derivatives of both
  Columns series;
  Columns summaries;
  std::int64_t hidden_summaries = 0;    // further columns, which only combinations of summaries read
  std::vector<std::string> events;      // those with a name
  std::vector<std::string> inputs;      // all that the model declares, also without Feature::inputs
  std::vector<std::string> dosed;       // the states that `odec --dosed` opened to a table of doses
  std::vector<std::string> data_files;  // of `distance` summaries
  std::vector<std::string> warnings;    // about what an imported file means
  bool has_delayed_events = false;
  bool has_noise = false;
  std::int64_t history_record_bytes = 0;  // what a run with delays keeps of each step; else 0

  std::vector<std::string> observed;       // by `observe` statements
  std::vector<std::string> distributions;  // of each of those
  std::vector<std::string> per_row;        // parameters that each row of the observations gives
  bool reads_observations = false;
  bool predicts = false;
  std::vector<std::string> ruled;    // the states that have a `dose` statement
  std::vector<std::string> infused;  // those whose statement has a rate or a duration
  bool has_regimen = false;          // see abi::dose_table
  std::string records;               // as `odec --records` takes it
  std::vector<std::string> covariates;
  bool reads_time_tables() const {
    return !inputs.empty() || !dosed.empty() || !data_files.empty() || reads_observations || has_regimen;
  }

  // Expressions that were compiled in, as typed; empty where the value is given at run time.
  std::string start;
  std::string warmup;
  std::string duration;
  std::string save_every;
  std::string summary_every;
  std::string sample_every;
  bool is_backward = false;  // it takes negative durations, and no others
  std::vector<std::string> warmup_set;
  // What an XPPAUT file says, for a job that does not.
  std::optional<double> default_start;
  std::optional<double> default_warmup;
  std::optional<double> default_duration;
  bool per_run_intervals() const {
    return !save_every.empty() || !summary_every.empty() || !sample_every.empty();
  }
  bool per_run_schedule() const {
    return per_run_intervals() || !start.empty() || (!warmup.empty() && !is_until_steady(warmup)) ||
           (!duration.empty() && duration != until_rest);
  }

  std::optional<GpuCode> gpu;
  std::optional<CpuCode> cpu;

  bool has(Feature feature) const;
};

std::string to_json(const Manifest& manifest);
// Whether odec, of any version, wrote the text. Many other tools have a manifest.json too.
bool is_manifest(std::string_view json);
// Throws UserError if the text is no manifest of this version; `origin` names it in the message.
Manifest parse_manifest(std::string_view json, std::string_view origin);

}  // namespace odec::abi
