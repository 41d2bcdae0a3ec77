// How the runtime calls a compiled program.
//
// A group is a warp on a GPU and one thread's vector of lanes on a CPU. The runtime starts as many groups as
// suit the device, all with the same arguments. They take runs from a shared queue until it is empty.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace odec::abi {

// On a GPU a kernel takes its argument struct by value, in one-dimensional blocks of whole warps. On a CPU it
// has this signature, and each thread passes a different `group`, counted from 0.
using CpuKernel = void (*)(const void* arguments, std::int32_t group);

// Integrates the runs of a chunk.
inline constexpr std::string_view solve_kernel = "odec_solve";
// Only where the manifest says `per_run_schedule`. Takes SolveArguments too, and writes just `recording`.
inline constexpr std::string_view schedule_kernel = "odec_schedule";

// An address on the device that runs the kernel.
using Address = std::uint64_t;

enum class Status : std::uint8_t {
  ok,
  stopped,
  bad_input,
  not_finite,
  step_too_small,
  max_steps,
  no_convergence,
  too_many_events,
  not_steady,
  // The rest are marks, which are never in a result: a later abi::Pass solves the run again.
  stiff,
  sliding,
  history_full,  // the same pass does, with a longer history
};

inline constexpr Status first_mark = Status::stiff;
inline constexpr std::string_view mark_names[] = {"stiff", "sliding",
                                                  "long-delayed"};  // each as in "for stiff runs"
inline constexpr int mark_count = std::size(mark_names);
constexpr int mark_index(Status mark) { return static_cast<int>(mark) - static_cast<int>(first_mark); }
constexpr bool is_mark(Status status) { return status >= first_mark && mark_index(status) < mark_count; }

struct Queue {
  std::int32_t next = 0;       // the first run that no group has taken
  std::int32_t cancelled = 0;  // set by the host; groups notice it within some thousand steps, and return
  std::int32_t failed = 0;     // how many runs ended with a failure
  std::array<std::int32_t, mark_count> marked{};  // how many ended with each mark
};

constexpr std::size_t offset_of_count(Status mark) {
  return offsetof(Queue, marked) + mark_index(mark) * sizeof(std::int32_t);
}

// The first member of every kernel's arguments.
struct Launch {
  Address queue;      // a Queue, zeroed before the launch
  std::int64_t runs;  // at most 2^30
  std::int64_t grab;  // how many runs a group takes at once; a multiple of the group's lanes
  Address workspace;  // the manifest's `workspace_bytes` for each group, aligned to 256
};

// With Feature::carry, the NaN of these bits leaves one run's value to the model's default. Any other is bad
// input.
inline constexpr std::int64_t left_alone = 0x7ff8'0000'2000'0000;

// Where the values of one of the manifest's `settable` come from.
struct RunInput {
  Address values;       // double; 0 leaves the model's default
  std::int64_t stride;  // from one run's value to the next; 0 for one value for all
};

// Rows of doubles, in the order of their first column, which is an absolute time.
struct TimeTable {
  Address rows;
  Address ranges;       // int32 pairs: a run's first row and the one after its last
  std::int64_t stride;  // in pairs, from one run to the next, so 0 shares one; {0, 0} is no rows
};

// The places in SolveArguments::time_tables.
//
// A row of inputs is t, then for each of the manifest's `inputs` the four coefficients of a cubic in the time
// since t, lowest first. It holds until the next row. Outside the table the first or the last row's constant
// term holds, and a NaN there leaves the input's default.
inline constexpr int input_table = 0;
// A row of doses is t, an index into the manifest's `dosed`, a bolus, and that state's total infusion rate
// from t on.
inline constexpr int dose_table = 1;
// Where the manifest says `has_regimen`, it has these columns instead.
namespace regimen {
enum class Kind {
  dose,
  covariates,    // nothing else happens
  reset,         // to the initial values; earlier doses end
  steady_state,  // a dose, in the state that giving it every `interval` leads to; earlier doses end
  superposed,    // the same, but that state is added to the present one, and earlier doses go on
};
inline constexpr int kind = 1, interval = 2;
inline constexpr int state = 3;  // an index into the manifest's `dosed`, or -1
// An infusion has a positive duration or rate. A rate of -1 leaves both to the model's `dose` statement. A
// steady state with a rate and no amount is that of a constant infusion, which ends at t.
inline constexpr int amount = 4, duration = 5, rate = 6;
inline constexpr int first_covariate = 7;  // the values of the manifest's `covariates` from t on
}  // namespace regimen
// A row of observations is t, its place among the run's rows in their file, and a value for each of the
// manifest's `observed` and `per_row`, or NaN.
inline constexpr int observation_table = 2;
// A run that has a row here lasts as long as its one cell says.
inline constexpr int duration_table = 3;
// This has no rows. Its ranges are each run's columns among the whole batch's predictions.
inline constexpr int prediction_table = 4;
// Then one for each of the manifest's `data_files`, with rows of t and a value.
inline constexpr int first_data_table = 5;

// "Real" is float or double, by the program's precision. The last index of every array is the run, and rows
// lie `stride` elements apart. A kernel writes every element of its outputs, with NaN where there is no
// value.
struct SolveArguments {
  Launch launch;
  Address columns;         // RunInput[settable]
  Address matrices;        // see matrices.h
  std::int64_t first_run;  // the number of this chunk's run 0 in the whole batch
  std::int64_t run_step;   // with Feature::carry: from that number to the next run's

  // These and the intervals are ignored where the program was compiled with an expression for them. A
  // backward program is given all times as -t, in its tables too, and its results have t.
  double start;
  double warmup;
  double duration;

  double rtol;
  double atol;         // without Feature::state_atol
  Address state_atol;  // with it: double[states], NaN where the tolerance follows the state's own scale
  double dt;           // 0 asks for an estimate
  double dt_min;
  double dt_max;  // infinity for none
  std::int64_t fixed;
  std::int64_t max_steps;  // attempts, at most 2^31 - 1

  // Row k of the series is at save_times[k] if that is given (ascending, absolute), else at k*save_every
  // after the warm-up. A time within `time_slack` past the end counts as the end. This launch writes the rows
  // [first_row, first_row + rows), as rows 0, 1, … of `series`.
  Address save_times;
  double save_every;
  std::int64_t first_row;
  std::int64_t rows;

  double summary_every;  // infinity for a single window
  std::int64_t
      windows;  // 0 skips the summaries; with Feature::carry so does -1, in the same steps as with them
  double sample_every;  // 0 for summaries of the continuous solution

  Address time_tables;    // TimeTable[]; read only if the manifest `reads_time_tables`
  std::int64_t periodic;  // whether the inputs repeat, over their last minus their first time
  std::uint64_t seed;     // of the noise

  // With delays. Each group has room for one record more than the capacity, which is a power of 2, in each
  // lane; see the manifest's `history_record_bytes`.
  Address history;
  std::int64_t history_capacity;
  std::int64_t has_grown;  // then the launch takes only the runs that are marked history_full

  std::int64_t stride;
  Address status;            // Status[run]
  Address steps;             // int32[run], accepted steps
  Address rejected;          // int32[run]; may be 0
  Address reached;           // double[run], the time
  Address final;             // Real[final][run]
  Address series;            // Real[row][series][run]
  Address summaries;         // Real[window][summary][run]
  Address hidden_summaries;  // the same for the manifest's `hidden_summaries`
  // double[2][run]: when the recording starts, and its duration. Where the manifest says `per_run_intervals`,
  // three more rows have save_every, summary_every and sample_every.
  Address recording;
  Address handover;  // double[the manifest's `handover`][run], which one pass leaves for another

  // Real[series][column], where the manifest says `predicts`; may be 0. It begins with that column of the
  // whole batch's.
  Address predictions;
  std::int64_t prediction_stride;
  std::int64_t first_prediction;

  // With Feature::event_log. The count goes on past the capacity; the log's unused slots are not written.
  std::int64_t event_capacity;
  Address event_counts;  // int32[run], firings of named events since the recording began
  Address event_log;  // double[slot][2 + states][run]: an index into the manifest's `events`, t, the states
};

// The relative slack with which a multiple of an interval still counts as lying on a boundary, so that 0.3
// holds three intervals of 0.1. Rows number floor(duration/save_every*(1 + time_slack)) + 1, and windows
// max(1, ceil(duration/summary_every*(1 - time_slack))).
inline constexpr double time_slack = 1e-12;

}  // namespace odec::abi
