// A solve from start to end: options → batch → devices → program → job → chunks → execution → result.
#pragma once

#include "runtime/execution/execution.h"
#include "runtime/execution/launch_tuner.h"
#include "runtime/solver/device_set.h"

namespace odec {

// What is read from the user's files. Those may be pipes, so all solves of one model share it.
struct ModelInputs {
  explicit ModelInputs(const Options& options) : source(options), names(source.description()) {}

  ProgramSource source;
  SettableNames names;
  InputFiles files;
};

class BatchSolver {
 public:
  explicit BatchSolver(ModelInputs& inputs) : inputs_(inputs) {}

  const DeviceSet& devices() const { return devices_; }

  // Checks the options, and leaves a program for them loaded.
  Batch compile(const Options& options) { return compile(options, false); }
  std::string plan(const Options& options);
  // The result carries `verification`, also into its folder.
  Result solve(const Options& options, const std::optional<Verification>& verification);
  // At most so many evenly spaced runs, in memory, on the device that the whole batch would get. The result
  // has their `run_numbers`.
  Result solve_sample(const Options& options, std::int64_t most_runs);

 private:
  // Where the parameters decide the direction of time, it is forwards until a survey `has_turned` it.
  Batch compile(const Options& options, bool has_turned);
  Job prepare(const Options& options, std::int64_t most_runs, bool has_turned = false);
  ChunkPlan plan_chunks_of(const Job& job) const { return plan_chunks(job, devices_.contexts()); }
  void require_space(const Job& job) const;
  void size_event_log(Job& job);
  std::unique_ptr<Execution> execute(const Job& job, const ChunkPlan& plan, const ResultFolder* folder,
                                     const PartialResult& earlier);
  Timing time_repeats(const Job& job, const ChunkPlan& plan);
  Result collect(const Job& job, Execution& execution, const RunArrays& arrays, const Timing& best);
  Result solve_in_memory(Job& job);
  Result solve_to_folder(Job& job, const std::optional<Verification>& verification);

  ModelInputs& inputs_;
  DeviceSet devices_;
  LaunchTuner launch_tuner_;
  Timing overhead_;  // of compiling and of surveys, for the next result
};

}  // namespace odec
