// What a program folder says about itself, in manifest.json.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace odec::abi {

// Changes whenever the manifest or the kernels' arguments do. A program of another version is compiled again.
inline constexpr int program_version = 1;
inline constexpr std::uint64_t program_file_limit = 256 << 20;

// Run-time options that cost time even when unused. A program has all of them unless `odec --without` names
// some, as `oderun` does for those that its job leaves alone.
enum class Feature {
  series,                // rows > 0
  continuous_summaries,  // sample_every == 0
  sampled_summaries,     // sample_every > 0
  state_atol,            // anything but one explicit atol for all states
  step_options,          // dt, dt_min, dt_max or fixed, for an adaptive method
  inputs,                // a table for the model's inputs
  event_log,             // the table of named events
};
inline constexpr std::string_view feature_names[] = {
    "series",   "continuous_summaries", "sampled_summaries", "state_atol", "step_options", "inputs",
    "event_log"};

// A parameter or an initial value that can be given at run time.
struct Settable {
  std::string name;  // "k", "x[3]"; a state goes by its own name
  bool is_state = false;
  std::optional<double> default_value;  // absent where it follows from other settable values
};

struct GpuCode {
  std::string file;
  std::string arch;  // the oldest that can run it, such as "sm_75"
  int block_size = 0;
  int lanes = 0;  // runs that a warp solves at once
  std::int64_t workspace_bytes = 0;
};

struct CpuCode {
  std::string file;  // leaves SLEEF's functions undefined: load libsleef.so.3 with RTLD_GLOBAL first
  std::string isa;   // "avx512", "avx2" or "sse2"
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
  std::string method;
  std::string controller;
  bool adaptive = true;  // false where the method needs `dt`
  // The method for runs that end as Status::stiff, or empty. Its program has the same settable values and
  // outputs. It is in the subfolder `fallback` unless `odec --no-fallback` left it to be compiled on demand.
  std::string fallback;
  std::vector<std::string> features;
  std::int64_t step_cost = 0;  // roughly the arithmetic operations in a step

  std::vector<Settable> settable;
  std::vector<std::string> folded;  // parameters and states that `--vary` left out
  std::vector<std::string> states;
  std::vector<std::string> final;  // the states, then the other saved names
  std::vector<std::string> series;
  std::vector<std::string> summaries;
  std::vector<std::string> events;      // those with a name
  std::vector<std::string> inputs;      // all that the model declares, also without Feature::inputs
  std::vector<std::string> dosed;       // the states that `odec --dosed` opened to a table of doses
  std::vector<std::string> data_files;  // of `distance` summaries
  bool has_noise = false;

  // Expressions that were compiled in, as typed; empty where the value is given at run time.
  std::string start;
  std::string warmup;
  std::string duration;
  // What an XPPAUT file says, for a job that does not.
  std::optional<double> default_start;
  std::optional<double> default_duration;
  bool per_run_schedule() const { return !start.empty() || !warmup.empty() || !duration.empty(); }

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
