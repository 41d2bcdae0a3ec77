#pragma once

#include <functional>
#include <optional>

#include "runtime/execution/history_memory.h"
#include "runtime/execution/inputs.h"
#include "runtime/execution/partial_result.h"

namespace odec {

inline constexpr std::chrono::milliseconds watch_interval(100);

// Solves chunks one after the other, with a stream and buffers of its own.
class Worker {
 public:
  // Called every `watch_interval` while the device works, with how many of the chunk's runs have been
  // started and have failed. An exception from it stops the device.
  using Watch = std::function<void(const abi::Queue&)>;

  // If the device has less room than the plan expected, the worker takes smaller chunks.
  Worker(const Job& job, const ChunkPlan& plan, DeviceContext& context, int index, Watch watch);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stream_.cancel(); }

  std::int64_t capacity() const { return capacity_; }

  // Runs only the schedule pass, which writes `recording`.
  void schedule(const Chunk& chunk);
  // The partial result covers just this chunk, and has neither tallies nor best runs. `meanwhile` is called
  // while the kernel runs.
  // If a launch finds no room for its workspace or local memory, the worker makes its own buffers smaller,
  // and may then solve only the first of the runs: it shortens `chunk` to those.
  PartialResult solve(Chunk& chunk, const std::function<void()>& meanwhile = {});

  // The latest chunk's arrays, on the device.
  const RunArrays& arrays() const { return latest_; }
  // Downloads those of them that `wanted` has. They are valid until the next call.
  RunArrays fetch(const RunArrays& wanted);
  // Downloads those that the job keeps, in pieces of some runs, counted from the chunk's first.
  void fetch_in_pieces(const std::function<void(const RunArrays&, std::int64_t first_run)>& take);
  // Copies them to their place in the arrays of the whole batch.
  void store(const RunArrays& whole, const Chunk& chunk);

  // Copies the latest chunk's predictions to `to`, from that column on.
  void store_predictions(const Chunk& chunk, const Array& to, std::int64_t column);

  // Adds the latest chunk to the tallies on the device. These are for one slice: take them before another.
  void tally(const Chunk& chunk, std::span<const double> edges);
  // Adds them to the tallies of all cells, and starts again.
  void take_tallies(std::span<std::int64_t> totals);

  // Adds the latest chunk's work. It needs Options::profile.
  void count_work(Profile& profile);

  // The best runs of the latest chunk, among those whose value is below `threshold`.
  std::vector<KeptRun> best(const Chunk& chunk, double threshold);

 private:
  void allocate();
  // For a handler of OutOfMemory, which it throws again once there is nothing left to give up.
  void shrink();
  PartialResult try_to_solve(const Chunk& chunk, const std::function<void()>& meanwhile);
  std::int64_t piece_runs() const;
  void load_inputs(const Chunk& chunk);
  void start(std::size_t pass, const Chunk& chunk);
  // Returns whether any run failed.
  bool run_passes(const Chunk& chunk, const std::function<void()>& meanwhile, PartialResult& solved);
  void finish();
  template <class T>
  std::vector<T> download(const void* from, std::int64_t count, std::int64_t pitch = sizeof(T));
  RunArrays to_host(const RunArrays& from, const RunArrays& wanted);
  Failures read_failures(const Chunk& chunk);
  const LoadedKernel& real_kernel(std::string_view f32, std::string_view f64) const;

  const Job& job_;
  const ChunkPlan& plan_;
  DeviceContext& context_;
  Stream& stream_;
  Watch watch_;
  std::int64_t capacity_;
  std::int64_t workspace_limit_;
  abi::SolveArguments arguments_;
  RunArrays buffers_, latest_, gathered_;
  Array predictions_;
  Allocation staging_, tallies_, edges_, candidates_, rejected_, hidden_summaries_, handover_;
  std::int64_t staging_bytes_ = 0;
  std::int64_t lanes_ = 1;  // of the pass that solves all runs
  HistoryMemory history_;
  std::optional<DeviceInputs> inputs_;
  std::optional<Chunk> tallied_;  // a chunk of the slice that `tallies_` is for
};

}  // namespace odec
