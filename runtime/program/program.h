#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "odec/options.h"
#include "runtime/abi/job_size.h"
#include "runtime/abi/manifest.h"
#include "runtime/program/cache.h"
#include "runtime/program/compiler.h"

namespace odec {

struct CodeTarget {
  bool gpu = false;
  std::string architecture;  // "sm_90", or a CPU's instruction set

  bool operator==(const CodeTarget&) const = default;
  // Whether it can run code for that architecture.
  bool runs(std::string_view compiled) const;
};

// A compiled model, for one target.
struct Program {
  abi::Manifest manifest;
  std::string code;  // PTX, a shared library or bytecode
  bool for_gpu = false;
  std::string matrices;  // see abi/matrices.h; the first pass's program has them
};

// What changes the model itself, and with it the names that it has.
struct ModelVariant {
  std::map<std::string, double> constants;
  std::set<std::string> by_element;  // large matrices

  bool operator==(const ModelVariant&) const = default;
};

// What a job needs of a program.
struct ProgramRequest {
  // A program serves only jobs that agree with it in all of these.
  struct Essentials {
    CodeTarget target;
    std::string method, controller, precision;
    std::vector<std::string> save, summary, sensitivity;
    std::string start, warmup, duration;  // where they are expressions
    std::optional<std::int64_t> max_registers;
    bool is_continuable = false;
    std::string observations, records;  // as `odec` takes them
    std::vector<std::string> covariates, per_row;
    std::string gradient, gradient_mode;
    std::vector<std::string> warmup_set;
    std::string save_every, summary_every, sample_every;  // where they are expressions
    std::vector<std::string> scaled;
    bool is_backward = false;
    bool has_plain_layout = false;
    bool has_long_tape = false;
    ModelVariant variant;

    bool operator==(const Essentials&) const = default;
  };

  Essentials essentials;
  std::vector<int> vary;               // sorted places among the description's settable values
  std::vector<std::string> dosed;      // sorted
  std::vector<abi::Feature> features;  // sorted
  // These only guide the choice of a method.
  double rtol = 0;
  double duration = 0;
  // Changes no bit, and `covers` and `widen` leave it alone.
  abi::JobSize size = abi::JobSize::batch;
  bool is_resumable = false;  // so its code must not depend on what else the cache holds

  // Whether a program made for this request can do the other's job too.
  bool covers(const ProgramRequest& other) const;
  // Adds what the other needs, so that this covers it. Their essentials must be the same.
  void widen(const ProgramRequest& other);
};

// Where a solver's programs come from: a program folder, or a model that is compiled through the cache.
class ProgramSource {
 public:
  explicit ProgramSource(const Options& options);

  bool is_folder() const { return is_folder_; }
  // Tells the model's names. It has code only for a folder.
  const abi::Manifest& description() const { return description_; }
  const ModelVariant& variant() const { return variant_; }
  // For the description and all later programs. Throws UserError if a folder was not compiled so.
  void choose(const ModelVariant& variant);

  // Throws UserError if the model is wrong, or if the folder's program cannot do the job.
  Program get(const ProgramRequest& request) const;
  // That of a pass which `get`'s program lists, but does not hold.
  Program get_later(const ProgramRequest& request, const abi::Pass& pass) const;

 private:
  Program compile_pass(const ProgramRequest& request, const std::string& name) const;
  std::vector<std::string> with_variant(std::vector<std::string> flags) const;
  std::string cache_key(const std::vector<std::string>& flags) const;
  std::optional<Program> find_in_cache(const std::vector<std::string>& flags) const;
  Program compile(const std::vector<std::string>& flags, const CodeTarget* target) const;
  Program run_compiler(std::vector<std::string> flags, const CodeTarget* target) const;

  std::filesystem::path path_;
  std::string text_;
  bool is_folder_ = false;
  bool accepts_unit_mismatch_ = false;

  Compiler compiler_;
  Cache cache_;
  ModelVariant variant_;
  abi::Manifest description_;
};

}  // namespace odec
