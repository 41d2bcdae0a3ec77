// One solve, with every option checked against the program and turned into numbers and shapes.
#pragma once

#include <cmath>
#include <vector>

#include "runtime/abi/kernel.h"
#include "runtime/job/batch.h"
#include "runtime/program/program.h"

namespace odec {

// When the runs record, in the program's time. Where that depends on their parameters, it spans them all.
struct Recording {
  double earliest_start = 0;
  double latest_start = 0;
  double duration = 0;

  // With Manifest::per_run_intervals.
  struct Interval {
    double shortest = INFINITY;
    double longest = 0;
    double most_in_a_run = 0;

    bool varies() const { return shortest < longest; }
  };
  Interval saving, windows, sampling;

  // What times that all runs share count from.
  double origin() const { return earliest_start == latest_start ? earliest_start : 0; }
};

// What follows from a job's observations.
struct JobData {
  HostTimeTable observed;          // t and the data, in the file's order
  std::optional<double> duration;  // of the longest run, where each lasts until its last row
  Array predictions;               // their shape, if they are kept
  std::int64_t most_rows = 0;      // of those, for one run
  std::vector<std::string> warnings;
};

struct Job {
  const Options& options;
  const SettableNames& names;
  const Program& program;
  const SettableNames& slots;  // the program's own; `names` are the model's
  Batch batch;
  std::vector<HostTimeTable> time_tables;
  JobData data;

  abi::SolveArguments arguments{};  // the numbers, for the whole batch; no addresses
  std::string matrices;             // in place of the program's, unless it is empty
  std::vector<double> state_atol;
  std::vector<double> save_times;
  std::int64_t by = 0;  // the summary that keep_best compares

  // With --carry: [run][state], the initial values. They take the place of those that the batch gives.
  std::shared_ptr<std::vector<double>> carried;

  Recording recording;
  RunArrays solved;  // the shapes of what the kernels write
  RunArrays kept;    // those of them that the result has for every run

  const abi::Manifest& manifest() const { return program.manifest; }
  // The place of one of the values that the batch gives among the program's.
  int slot_of(const std::string& label) const { return slots.find(label).at(0); }
  // Turns a time or a span of time into the program's, or back. It is never -0.
  double directed(double time) const { return manifest().is_backward ? 0 - time : time; }
  // The shape of the predictions of these adjacent runs, and the first of their columns in the whole batch's.
  std::pair<Array, std::int64_t> predictions_of(std::int64_t first_run, std::int64_t runs) const;
  // The shape of an array that can hold the predictions of any so many runs.
  Array room_for_predictions(std::int64_t runs) const;
  std::int64_t rows() const { return arguments.rows; }
};

// Fills in the rest of a job. What takes a pass over the runs to know is empty until it is set: the
// recording, where each run has its own, and the length of the event log.
void resolve(Job& job);
void set_recording(Job& job, const Recording& recording);
void set_event_capacity(Job& job, std::int64_t capacity);

}  // namespace odec
