// Hands a job's chunks to the workers as they come free, and collects what they produce.
#pragma once

#include <cmath>
#include <deque>
#include <exception>
#include <mutex>
#include <span>

#include "runtime/execution/worker.h"
#include "runtime/results/folder.h"

namespace odec {

class Execution {
 public:
  // The arrays go to `folder` if there is one, and else to memory if the job has no output folder at all.
  Execution(const Job& job, const ChunkPlan& plan, DeviceContexts contexts, const ResultFolder* folder);

  // Each of these is a survey of its own, for a job that is not complete without it. Only `timing` is set.
  // This one looks at no more than `runs` runs. It gives nothing if they all go against the program's time.
  std::optional<Recording> survey_recording(std::int64_t runs);
  // Solves `runs` runs from `first` on, `step` apart, and passes on the varied and final values of each
  // chunk.
  void visit_final_values(std::int64_t first, std::int64_t runs, std::int64_t step,
                          const std::function<void(const Chunk&, const RunArrays&)>& visit);
  // The most firings of any run, among at most `runs` that are spread over the batch.
  std::int64_t most_events(std::int64_t runs);

  // Does this process's share of the work that `earlier` lacks.
  void run(const PartialResult& earlier);

  // After `run`.
  PartialResult partial;
  RunArrays arrays;
  Array predictions;
  std::vector<double> pilot;  // see Cells::pilot_size
  Timing timing;
  std::optional<Profile> profile;

 private:
  // What one worker has finished since it last added that to `partial`.
  struct Pending {
    PartialResult partial;
    std::int64_t first_row = 0;
    WallClock::time_point due;  // for the next checkpoint
    double threshold = NAN;     // that a run must beat to be among the best
  };

  void create_workers();
  // Passes the chunks of a Spread, which `visit` may shorten, and the place of their first among them.
  void visit_spread(std::int64_t most_runs, std::int64_t slice,
                    const std::function<void(Chunk&, std::int64_t first)>& visit);
  void run_pilot();
  void allocate_result();
  void share_out(const std::vector<WorkRange>& left);
  std::optional<Chunk> take(std::int64_t most_runs);
  void run_workers();
  void read_clocks();
  void work(int index);
  // Solves, reduces and delivers the chunk, or the first of its runs. Returns how long the device took.
  WallClock::duration process(int index, Chunk& chunk, Pending& pending);
  void deliver(Worker& worker, const Chunk& chunk);
  void deliver_predictions(Worker& worker, const Chunk& chunk);
  void note_arrival(WallClock::time_point arrival);
  void commit(Worker& worker, Pending& pending);
  void watch(int index, const abi::Queue& queue);

  const Job& job_;
  ChunkPlan plan_;
  DeviceContexts contexts_;
  const ResultFolder* folder_;
  bool in_place_ = false;  // the only worker's buffers become the result
  std::function<void()> during_kernel_;

  std::mutex partial_mutex_;  // for the profile and for allocating `arrays` too
  std::mutex mutex_;          // for all that follows
  std::deque<WorkRange> todo_;
  std::exception_ptr error_;
  WallClock::time_point start_, last_arrival_, last_report_;
  Progress progress_;
  std::vector<std::int64_t> chunk_runs_, started_, failing_;  // each worker's present chunk
  std::deque<Worker> workers_;
};

}  // namespace odec
