// One solve, with every option checked against the program and turned into numbers and shapes.
#pragma once

#include <vector>

#include "runtime/abi/kernel.h"
#include "runtime/job/batch.h"
#include "runtime/program/program.h"

namespace odec {

// When the runs record. Where that depends on their parameters, it spans them all.
struct Recording {
  double earliest_start = 0;
  double latest_start = 0;
  double duration = 0;

  // What times that all runs share count from.
  double origin() const { return earliest_start == latest_start ? earliest_start : 0; }
};

struct Job {
  const Options& options;
  const SettableNames& names;
  const Program& program;
  const SettableNames& slots;  // the program's own; `names` are the model's
  Batch batch;
  std::vector<HostTimeTable> time_tables;

  abi::SolveArguments arguments{};  // the numbers, for the whole batch; no addresses
  std::vector<double> state_atol;
  std::vector<double> save_times;
  std::int64_t by = 0;  // the summary that keep_best compares

  Recording recording;
  RunArrays solved;  // the shapes of what the kernels write
  RunArrays kept;    // those of them that the result has for every run

  const abi::Manifest& manifest() const { return program.manifest; }
  // The place of one of the values that the batch gives among the program's.
  int slot_of(const std::string& label) const { return slots.find(label).at(0); }
  std::int64_t rows() const { return arguments.rows; }
};

// Fills in the rest of a job. What takes a pass over the runs to know is empty until it is set: the
// recording, where each run has its own, and the length of the event log.
void resolve(Job& job);
void set_recording(Job& job, const Recording& recording);
void set_event_capacity(Job& job, std::int64_t capacity);

}  // namespace odec
