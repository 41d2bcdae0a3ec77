// Everything that can be asked of a solve. Fields are named after the flags in docs/commands.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "odec/errors.h"
#include "odec/number_array.h"

namespace odec {

// How a message names an option: `--save-every` for a command line, or `save_every` for a call.
enum class Spelling { flags, keywords };

// Its message names options. what() spells them as flags.
class OptionError : public UserError {
 public:
  OptionError(const std::string& with_flags, const std::string& with_keywords)
      : UserError(with_flags), with_keywords_(with_keywords) {}

  const char* with_keywords() const { return with_keywords_.what(); }

 private:
  std::runtime_error with_keywords_;  // unlike a string, it is copied without throwing
};

struct Assignment {
  std::string name;
  double value = 0;
  std::shared_ptr<const NumberArray> array;  // for a whole array, in place of `value`
};

struct Sequence {
  enum class Kind { list, linspace, geomspace };
  Kind kind = Kind::list;
  std::vector<double> values;  // of a list; otherwise the two ends
  std::int64_t count = 0;      // unless it is a list

  std::int64_t size() const { return kind == Kind::list ? std::ssize(values) : count; }
};

struct Sample {
  enum class Kind { uniform, loguniform, normal, lognormal };
  std::string name;
  Kind kind = Kind::uniform;
  double a = 0;  // the lower end, the mean or mu
  double b = 1;  // the upper end, the standard deviation or sigma
};

// One value for each row, in memory that the caller keeps alive during the solve.
struct Column {
  std::string name;
  const void* data = nullptr;
  std::int64_t size = 0;
  // Host memory holds adjacent doubles. The other fields describe memory on a GPU.
  std::optional<int> gpu;
  std::int64_t stride = 1;  // in elements
  bool is_float = false;
  std::vector<std::string> labels;  // for a column of names, whose values are indices into these
  // Of each row's value, if that is a whole array. Its elements then each have a column of their own, and
  // those lie `element_stride` apart.
  std::vector<std::int64_t> shape;
  std::int64_t element_stride = 0;
};

// A table in a file, or in memory.
struct TableSource {
  std::filesystem::path file;
  std::vector<Column> columns;

  bool empty() const { return file.empty() && columns.empty(); }
};

struct Sweep {
  std::string name;
  Sequence values;
  std::optional<Column> on_gpu;  // instead of `values`
};

// Between the normal deviates behind two sampled values.
struct Correlation {
  std::string first, second;
  double value = 0;
};

struct Statistic {
  enum class Kind { mean, std, min, max, count, quantile };
  std::string name;  // as typed
  Kind kind = Kind::mean;
  double level = 0;  // of a quantile
};

// A number, or an expression of the model's parameters. An infinite warm-up or duration lasts until the
// solution is at rest, and the warm-up "periodic(P)" until it repeats.
struct Time : std::variant<double, std::string> {
  using variant::variant;
  Time(double number) : variant(number) {}  // so that a whole number will do too
};

struct Result;

// An earlier result, in a folder or in memory.
struct ResultSource {
  ResultSource() = default;
  template <std::convertible_to<std::filesystem::path> Path>
  ResultSource(const Path& folder) : folder(folder) {}
  ResultSource(std::shared_ptr<const Result> result) : result(std::move(result)) {}

  std::filesystem::path folder;
  std::shared_ptr<const Result> result;

  bool empty() const { return folder.empty() && !result; }
};

struct Memory {
  double amount = 0;  // bytes, or a fraction of all that the device has
  bool is_share = false;
};

struct Progress {
  std::int64_t done = 0;  // runs; one that is solved in several slices of time counts as often
  std::int64_t total = 0;
  std::int64_t failed = 0;
  double seconds = 0;  // since the solve began
};

// The processes that share a batch. Each solves with the same options, which name one output folder.
struct Team {
  int rank = 0;
  int size = 1;
  int rank_on_host = 0;           // spreads the processes of one machine over its GPUs
  std::function<void()> barrier;  // returns once all have called it
};

struct Options {
  std::filesystem::path model;        // a model file or a program folder
  std::optional<std::string> source;  // the model's text; `model` then only names it
  bool accept_unit_mismatch = false;

  std::string method;  // empty for auto
  std::string controller;
  std::string precision;
  std::string target;  // "gpu" or "cpu" settles what `device` leaves open
  std::string arch;
  std::string isa;
  std::optional<std::int64_t> max_registers;
  bool plain_layout = false;
  std::vector<std::string> vary;  // kept settable, beside the names that this job gives values to

  std::optional<Time> duration;
  std::optional<Time> start;
  std::optional<Time> warmup;
  std::vector<std::string> warmup_set;  // each NAME=V, where V may use parameters

  double rtol = 1e-6;
  std::vector<Assignment> atol;  // an empty name stands for all states
  std::optional<double> dt;
  bool fixed = false;
  std::optional<double> dt_min;
  std::optional<double> dt_max;
  std::optional<std::int64_t> max_steps;

  std::vector<Assignment> set;
  std::vector<Sweep> sweep;
  TableSource table;
  std::vector<Sample> sample;
  std::vector<Correlation> correlate;
  std::optional<std::int64_t> runs;
  std::uint64_t seed = 0;
  bool sobol = false;
  ResultSource continue_from;
  ResultSource branch_from;
  std::vector<Sweep> scale;
  std::string carry;
  std::vector<std::string> ignore;

  TableSource input;
  std::string interpolate = "linear";
  bool periodic = false;
  TableSource doses;

  TableSource observe;
  TableSource records;
  std::optional<bool> predict;  // by default, where the predictions take little memory

  std::vector<std::string> save;
  std::optional<Time> save_every;
  std::optional<Sequence> save_at;
  std::vector<std::string> summary;
  std::optional<Time> summary_every;
  std::optional<Time> sample_every;
  std::vector<std::string> sensitivity;
  std::string gradient;
  std::string gradient_mode;  // empty for auto
  bool log_events = false;
  std::vector<Statistic> reduce;
  std::optional<std::int64_t> keep_best;
  std::string by;

  std::string device = "auto";
  std::optional<std::int64_t> threads;
  std::optional<Memory> memory;
  std::string chunk_axis = "auto";
  std::optional<std::int64_t> block_size;
  std::optional<std::int64_t> resident_warps;

  std::filesystem::path output;
  bool resume = false;
  bool force = false;
  std::string print;  // the table that the caller will print
  bool dry_run = false;
  bool tune = false;
  bool verify = false;
  bool profile = false;
  std::int64_t repeat = 1;

  // These have no flag.
  std::filesystem::path compiler;        // the odec executable; by default the one beside the running program
  std::filesystem::path cache;           // by default $ODEC_CACHE, else odec/ in the XDG cache folder
  std::optional<std::uintptr_t> stream;  // a CUDA stream to work on, instead of the solver's own
  // Called on the solving thread, some ten times a second. An exception cancels the solve and is passed on.
  std::function<void(const Progress&)> on_progress;
  Team team;
  // Called as often while the compiler runs, on the thread that waits for it. An exception ends the compiler
  // and is passed on. A solver keeps the one that it was made with.
  std::function<void()> while_compiling;
};

// An option's value as plain data; what has more structure is written the way it is typed.
using Setting =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>>;

struct Flag {
  std::string_view name;   // such as "save-every"
  std::string_view value;  // what the help calls the value; empty for a switch
  std::string_view help;
  std::string_view group;
  bool changes_result;
  bool repeatable;  // each use adds to a list
  // Sets the option from its text ("true" or "false" for a switch). Throws UserError.
  void (*parse)(const Flag&, Options&, std::string_view text);
  void (*reset)(Options&);
  Setting (*show)(const Options&);
};

std::span<const Flag> flags();

// Accepts `_` for `-`. Throws UserError, with a suggestion, if there is no such flag.
const Flag& find_flag(std::string_view name);

inline void set_option(Options& options, std::string_view name, std::string_view text) {
  const Flag& flag = find_flag(name);
  flag.parse(flag, options, text);
}

// One line for each method that `method` may name.
std::string list_methods(const Options& options);

}  // namespace odec
