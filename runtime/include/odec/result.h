// What a solve returns. docs/results.md describes the same arrays as files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odec/columns.h"
#include "odec/options.h"

namespace odec {

enum class Type { u8, i32, i64, f32, f64 };

constexpr std::int64_t size_of(Type type) {
  return type == Type::u8 ? 1 : type == Type::i32 || type == Type::f32 ? 4 : 8;
}

// A row runs along the last axis, and rows start `stride` elements apart. Copies share their memory.
struct Array {
  Type type = Type::f64;
  std::vector<std::int64_t> shape;  // empty where the result lacks this array
  std::int64_t stride = 0;
  std::shared_ptr<std::byte> data;
  std::optional<int> gpu;  // where the memory is, unless on the host

  bool present() const { return !shape.empty(); }
  std::int64_t rows() const;
  std::int64_t columns() const { return present() ? shape.back() : 0; }
  std::byte* address(std::int64_t row, std::int64_t column) const {
    return data.get() + (row * stride + column) * size_of(type);
  }
  // Throws std::out_of_range, also for memory on a GPU.
  double at(std::int64_t row, std::int64_t column) const;
};

// The arrays whose last axis is the run.
struct RunArrays {
  Array status;     // u8, an index into status_names()
  Array steps;      // i32
  Array reached;    // f64, the time
  Array recording;  // f64 [2, run]: its start and duration, where these depend on parameters
  Array varied;     // f64 [name, run]
  Array final;      // [name, run]
  Array series;     // [time, name, run]
  Array summaries;  // [window, name, run]
  // With log_events. A run's first `event_counts` slots hold an index into Names::events, t and the states.
  Array event_counts;  // i32
  Array event_log;     // f64 [slot, 2 + state, run]
};

std::span<const std::string_view> status_names();

struct Names {
  std::vector<std::string> varied;  // "x(0)" for an initial value
  std::vector<std::string> final;
  std::vector<std::string> series;
  std::vector<std::string> summaries;
  std::vector<std::string> events;
  std::vector<std::string> reduced;  // for each row of Result::reduced
  std::vector<std::string> statistics;
  std::vector<std::string> predictions;
  std::vector<std::string> observed;  // the columns of data
};

// Which of those names are elements of an array, or derivatives.
struct ColumnGroups {
  std::vector<ColumnGroup> varied, final, series, summaries, predictions;
};

struct Axis {
  std::string name;  // a swept name, or "run" for a table's rows and for repeats
  std::int64_t size = 0;
};

struct Failures {
  std::int64_t count = 0;
  std::vector<std::int64_t> by_status;
  // The failed run with the lowest number.
  std::int64_t first_run = 0;
  int first_status = 0;
  double first_time = 0;
  std::vector<double> first_values;  // of Names::varied
};

struct Timing {
  double compile_ms = 0;  // compiling or finding the program, and loading it
  double kernel_ms = 0;   // from the first launch to the last kernel's end
  double solve_ms = 0;    // from inputs in host memory to results in host memory
  double write_ms = 0;
};

inline constexpr std::pair<const char*, double Timing::*> timing_fields[] = {
    {"compile_ms", &Timing::compile_ms},
    {"kernel_ms", &Timing::kernel_ms},
    {"solve_ms", &Timing::solve_ms},
    {"write_ms", &Timing::write_ms}};

// The work behind Timing::kernel_ms, as sums over the runs that this process solved.
struct Profile {
  struct GpuKernel {
    std::string method;
    std::int64_t registers = 0;
    std::int64_t local_bytes = 0;  // of a thread
    std::int64_t warps = 0;        // on a multiprocessor
    std::int64_t most_warps = 0;   // of any kernel
  };

  double runs = 0;
  double steps = 0;
  double rejected = 0;
  double lockstep_attempts = 0;  // if each group of neighbours waited for its slowest run
  double bytes = 0;              // of the runs' inputs and outputs
  double step_cost = 0;          // roughly, in operations
  // The devices' peak rates, per second; 0 where unknown.
  double peak_operations = 0;
  double peak_bytes = 0;
  std::vector<GpuKernel> kernels;
};

// An output's error in the run where it is largest. `relative` is to the output's largest magnitude in that
// run, over all its times or windows.
struct VerifiedOutput {
  std::string table;  // "final", "series" or "summaries"
  std::string name;
  double absolute = 0;
  double relative = 0;
  std::int64_t run = 0;

  int digits() const;  // that are correct, from 0 to 16
};

// Some evenly spaced runs, compared with a far more accurate solution. Runs that failed are left out.
struct Verification {
  std::string method;  // of that solution
  double rtol = 0;
  std::int64_t runs = 0;             // that were compared
  std::int64_t unverified_runs = 0;  // that only the job itself finished
  std::vector<VerifiedOutput> outputs;
};

struct Result : RunArrays {
  std::int64_t runs = 0;   // in the batch; with keep_best the arrays hold fewer
  std::vector<Axis> grid;  // the slowest axis first
  // Of the subjects, from a column `id`; empty without one. Each has an equal share of adjacent runs.
  std::vector<std::string> ids;
  Names names;
  ColumnGroups groups;
  std::vector<Assignment> set;              // values that all runs were given
  std::int64_t continuations = 0;           // how many results lie behind this one, by continue_from
  std::vector<std::string> model_warnings;  // about what an imported model means; a folder does not keep them

  // Of the series' rows. Where the runs start recording at different times, they count from that start.
  Array times;
  bool times_are_relative = false;
  Array window_ends;  // with summary_every; absolute or relative, as the times are
  Array run_numbers;  // i64, with keep_best

  // With Options::predict. The first has a column for each run and each of its rows of observations.
  Array predictions;    // [name, column]
  Array observed;       // f64 [1 + name, row]: t and the data, by subject and then in the file's order
  Array observed_rows;  // i32 [run, 2]: each run's first row of those, and the one after its last

  Array reduced;  // f64 [row, statistic]
  Array reduced_times;
  double quantile_rank_error = 0;  // a bound, as a fraction of the runs

  Failures failures;
  std::vector<std::string> warnings;  // of tables that the runs pass by
  std::string method;
  std::string device;
  std::int64_t chunks = 0;
  Timing timing;
  std::optional<Profile> profile;            // with Options::profile
  std::optional<Verification> verification;  // with Options::verify

  // Single values. An unknown name is a UserError.
  std::int64_t subject_of(std::int64_t run) const;  // an index into `ids`
  std::string_view status_of(std::int64_t run) const;
  double final_value(std::string_view name, std::int64_t run = 0) const;
  double series_value(std::string_view name, std::int64_t row, std::int64_t run = 0) const;
  double summary_value(std::string_view name, std::int64_t run = 0, std::int64_t window = 0) const;
  // At one of the run's own rows of observations.
  double predicted_value(std::string_view name, std::int64_t row, std::int64_t run = 0) const;
};

// Maps a finished result folder into memory.
Result open_result(const std::filesystem::path& folder);

// Copies what is on a GPU to host memory, and shares all else.
Array on_host(const Array& array);
Result on_host(Result result);

// Where the time went, in a few lines.
std::string describe_profile(const Result& result);

// How many runs failed and why, an example, and what to try. Empty if none did.
std::string describe_failures(const Result& result, Spelling spelling = Spelling::flags);

// A table of the outputs' errors.
std::string describe_verification(const Verification& verification);
// Which outputs have fewer than 2 digits, and how many runs could not be verified. Empty if all is well.
std::string describe_doubts(const Verification& verification);

// A bar with the rate, the failures so far and the time left, on one line.
std::string describe_progress(const Progress& progress);

inline constexpr std::string_view table_names[] = {"final",  "series",  "summaries",
                                                   "events", "reduced", "observations"};

bool has_table(const Result& result, std::string_view table);

struct ResultColumn {
  std::string heading;
  Array values;                     // [row]
  std::vector<std::string> labels;  // for a column of text, whose values are indices into these
};

// A copy of one of these tables, column by column. Throws UserError if it is not in host memory.
std::vector<ResultColumn> table_columns(const Result& result, std::string_view table);

// Passes one of these tables to `write`, piece by piece, as CSV in round-trip precision.
void write_csv(const Result& result, std::string_view table,
               const std::function<void(std::string_view)>& write);

// The table that says most about this result.
std::string_view main_table(const Result& result);

// That table's first and last rows, aligned and rounded for reading.
std::string preview(const Result& result);

}  // namespace odec
