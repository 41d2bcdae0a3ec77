#include "runtime/execution/execution.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "runtime/device/trace.h"
#include "runtime/execution/chunk_sizer.h"
#include "runtime/execution/statistics.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

using namespace std::chrono_literals;

// Ends a worker once another has failed.
struct Abandoned {};

constexpr auto checkpoint_interval = 1s;
// Where saving is slow, checkpoints are so many times its length apart.
constexpr int work_per_checkpoint = 10;
// The processes of a team take turns in blocks, so that each gets some of a sweep's hard end.
constexpr int blocks_per_process = 16;

}  // namespace

Execution::Execution(const Job& job, const ChunkPlan& plan, DeviceContexts contexts,
                     const ResultFolder* folder)
    : job_(job), plan_(plan), contexts_(contexts), folder_(folder) {
  for (const auto& context : contexts) context->prepare(job, plan.workers);
}

void Execution::create_workers() {
  start_ = last_report_ = WallClock::now();
  for (int stream = 0; stream < plan_.workers; ++stream)
    for (const auto& context : contexts_)
      workers_.emplace_back(job_, plan_, *context, stream,
                            [this, index = workers_.size()](const abi::Queue& queue) {
                              watch(static_cast<int>(index), queue);
                            });
  chunk_runs_ = started_ = failing_ = std::vector<std::int64_t>(workers_.size());
}

void Execution::visit_spread(std::int64_t most_runs, std::int64_t slice,
                             const std::function<void(Chunk&, std::int64_t)>& visit) {
  const auto [runs, step] = spread(job_.batch, most_runs);
  ChunkSizer sizer(job_, contexts_[0]->device(), false);
  for (std::int64_t first = 0; first < runs;) {
    const std::int64_t size = std::min(sizer.runs(), workers_[0].capacity());
    Chunk chunk = plan_.chunk(job_, slice, first * step, std::min(size, runs - first));
    chunk.step = step;
    const auto start = WallClock::now();
    visit(chunk, first);
    sizer.note(chunk.runs, chunk.runs == size, WallClock::now() - start);
    first += chunk.runs;
    watch(0, {});
  }
  last_arrival_ = WallClock::now();
}

std::optional<Recording> Execution::survey_recording(std::int64_t runs) {
  create_workers();
  Recording span{INFINITY, -INFINITY, 0};
  bool has_opposed_runs = false;
  visit_spread(runs, 0, [&](const Chunk& chunk, std::int64_t) {
    workers_[0].schedule(chunk);
    const Array recording = workers_[0].fetch({.recording = job_.solved.recording}).recording;
    for (std::int64_t run = 0; run < chunk.runs; ++run) {
      const auto time = [&](std::int64_t row) {
        return job_.directed(elements<double>(recording, row)[run]);
      };
      const double start = time(0), duration = time(1);
      if (!std::isfinite(start + duration)) continue;
      has_opposed_runs = has_opposed_runs || duration < 0;
      span.earliest_start = std::min(span.earliest_start, start);
      span.latest_start = std::max(span.latest_start, start);
      span.duration = std::max(span.duration, duration);
      for (std::int64_t row = 2; row < recording.rows(); ++row) {
        Recording::Interval& all = *std::array{&span.saving, &span.windows, &span.sampling}[row - 2];
        if (const double own = time(row); own > 0 && own < INFINITY)
          all = {std::min(all.shortest, own), std::max(all.longest, own),
                 std::max(all.most_in_a_run, duration / own)};
      }
    }
  });
  read_clocks();
  if (has_opposed_runs && span.duration == 0) return std::nullopt;
  return std::isfinite(span.earliest_start) ? span : Recording();
}

void Execution::visit_final_values(std::int64_t first, std::int64_t runs, std::int64_t step,
                                   const std::function<void(const Chunk&, const RunArrays&)>& visit) {
  if (workers_.empty()) create_workers();
  for (Chunk chunk{.first_run = first, .step = step}; runs > 0;
       runs -= chunk.runs, chunk.first_run += chunk.runs * step) {
    chunk.runs = std::min(runs, workers_[0].capacity());
    workers_[0].solve(chunk);
    visit(chunk, workers_[0].fetch({.varied = job_.solved.varied, .final = job_.solved.final}));
    watch(0, {});
  }
}

std::int64_t Execution::most_events(std::int64_t runs) {
  create_workers();
  std::int64_t most = 0;
  visit_spread(runs, 0, [&](Chunk& chunk, std::int64_t) {
    most = std::max(most, workers_[0].solve(chunk).most_events);
  });
  read_clocks();
  return most;
}

void Execution::run_pilot() {
  const Cells cells(job_);
  const std::int64_t size = cells.pilot_size();
  pilot.assign(cells.count() * size, INFINITY);
  const auto note_values = [&](Chunk& chunk, std::int64_t first) {
    workers_[0].solve(chunk);
    const RunArrays host = workers_[0].fetch(job_.solved);
    double* out = pilot.data() + cells.first(chunk) * size + first;
    for (const Array* array : cells.arrays(host, chunk))
      for (std::int64_t row = 0; row < array->rows(); ++row, out += size)
        for (std::int64_t run = 0; run < chunk.runs; ++run)
          if (const double value = array->type == Type::f32 ? elements<float>(*array, row)[run]
                                                            : elements<double>(*array, row)[run];
              !std::isnan(value) && elements<abi::Status>(host.status)[run] <= abi::Status::stopped)
            out[run] = value;
  };
  for (std::int64_t slice = 0; slice < plan_.slices; ++slice) visit_spread(pilot_runs, slice, note_values);
  for (std::int64_t cell = 0; cell < cells.count() && cells.has_bins(); ++cell)
    complete_edges(std::span(pilot).subspan(cell * size, size));
}

void Execution::share_out(const std::vector<WorkRange>& left) {
  const Team& team = job_.options.team;
  std::int64_t amount = 0, turn = 0;
  for (const WorkRange& range : left) amount += range.end - range.begin;
  const std::int64_t block = team.size == 1 ? amount : divide_up(amount, blocks_per_process * team.size);
  for (const WorkRange& range : left)
    for (std::int64_t begin = range.begin; begin < range.end; begin += block)
      if (turn++ % team.size == team.rank)
        todo_.push_back({begin, begin + std::min(block, range.end - begin)});
  for (const WorkRange& range : todo_) progress_.total += range.end - range.begin;
}

std::optional<Chunk> Execution::take(std::int64_t most_runs) {
  const std::lock_guard lock(mutex_);
  if (todo_.empty() || error_) return std::nullopt;
  WorkRange& next = todo_.front();
  const std::int64_t runs = job_.batch.runs, first = next.begin % runs;
  const Chunk chunk =
      plan_.chunk(job_, next.begin / runs, first, std::min({most_runs, next.end - next.begin, runs - first}));
  next.begin += chunk.runs;
  if (next.begin == next.end) todo_.pop_front();
  return chunk;
}

void Execution::allocate_result() {
  const std::lock_guard lock(partial_mutex_);
  if (arrays.status.present()) return;
  Device& device = contexts_[0]->device();
  RunArrays whole = job_.kept;
  const auto bytes = static_cast<std::int64_t>(bytes_of(whole));
  place(whole, job_.batch.gpu ? device.allocate(bytes) : device.allocate_on_host(bytes), job_.batch.gpu);
  arrays = std::move(whole);
}

void Execution::run(const PartialResult& earlier) {
  const Options& options = job_.options;
  const TraceRange range("solve");
  create_workers();
  if (options.output.empty() && job_.kept.status.present()) {
    const bool downloads = contexts_[0]->device().gpu && !job_.batch.gpu,
               is_one_launch = workers_[0].capacity() == job_.batch.runs && plan_.slices == 1;
    in_place_ = is_one_launch && !downloads && job_.kept.series.present();
    // Pinning new memory takes twenty times as long as the download, and the kernel need not wait for it.
    if (is_one_launch && downloads)
      during_kernel_ = [this] { allocate_result(); };
    else if (!in_place_)
      allocate_result();
  }
  if (options.output.empty() && job_.data.predictions.present()) {
    Device& device = contexts_[0]->device();
    predictions = job_.data.predictions;
    predictions.gpu = job_.batch.gpu;
    const std::int64_t bytes = (predictions.rows() * predictions.stride + 1) * size_of(predictions.type);
    predictions.data = predictions.gpu ? device.allocate(bytes) : device.allocate_on_host(bytes);
  }
  if (!options.reduce.empty()) {
    const Cells cells(job_);
    partial.tallies = empty_tallies(cells.count(), cells.tally_size());
    if (cells.pilot_size() > 0) run_pilot();
  }
  share_out(earlier.left_of(plan_.slices * job_.batch.runs));
  progress_.failed = earlier.failures.count;
  last_arrival_ = WallClock::now();
  if (options.profile) profile = {.step_cost = static_cast<double>(job_.manifest().step_cost)};
  run_workers();
  read_clocks();
  if (profile)
    for (const auto& context : contexts_) context->describe(job_, plan_.fills_device, *profile);
}

// The wait for a later pass's compile is left out only where no other worker had a kernel running meanwhile.
void Execution::read_clocks() {
  double idle_ms = 0;
  for (const auto& context : contexts_) {
    const double compiling = context->take_compile_ms();
    if (workers_.size() == 1) idle_ms = compiling;
    timing.compile_ms = std::max(timing.compile_ms, compiling);
    timing.kernel_ms = std::max(timing.kernel_ms, context->kernel_ms() - idle_ms);
  }
  timing.solve_ms = milliseconds(last_arrival_ - start_) - idle_ms;
}

// The first worker is the calling thread, which alone reports progress.
void Execution::run_workers() {
  const auto guarded = [this](auto step) {
    try {
      step();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  };
  std::vector<std::future<void>> others;
  for (int index = 1; index < std::ssize(workers_); ++index)
    others.push_back(std::async(std::launch::async, [&, index] { guarded([&] { work(index); }); }));
  guarded([&] { work(0); });
  for (const std::future<void>& other : others)
    while (other.wait_for(watch_interval) != std::future_status::ready) guarded([&] { watch(0, {}); });
  if (error_) std::rethrow_exception(error_);
}

void Execution::work(int index) {
  Worker& worker = workers_[index];
  ChunkSizer sizer(job_, contexts_[index % contexts_.size()]->device(), folder_ != nullptr);
  Pending pending{.due = WallClock::now() + checkpoint_interval};
  // What the worker has taken and not yet solved. It is not handed back, so that its runs ascend.
  std::optional<Chunk> rest;
  for (;;) {
    const std::int64_t size = std::min(sizer.runs(), worker.capacity());
    if (!rest || rest->runs == 0) rest = take(size);
    if (!rest) break;
    Chunk chunk = *rest;
    chunk.runs = std::min(chunk.runs, size);
    if (chunk.first_row != pending.first_row) commit(worker, pending);
    pending.first_row = chunk.first_row;
    const WallClock::duration took = process(index, chunk, pending);
    sizer.note(chunk.runs, chunk.runs == size, took);
    rest->first_run += chunk.runs;
    rest->runs -= chunk.runs;
    if ((folder_ != nullptr && WallClock::now() > pending.due) ||
        pending.partial.amount_done() > abi::tally::run_limit / 2)
      commit(worker, pending);
    watch(index, {});
  }
  pending.due = WallClock::time_point::max();
  commit(worker, pending);
}

WallClock::duration Execution::process(int index, Chunk& chunk, Pending& pending) {
  Worker& worker = workers_[index];
  const Options& options = job_.options;
  const auto start = WallClock::now();
  chunk_runs_[index] = chunk.runs;
  PartialResult solved = worker.solve(chunk, during_kernel_);
  const std::int64_t failed = solved.failures.count;
  if (!options.reduce.empty()) worker.tally(chunk, pilot);
  if (options.keep_best) solved.best = worker.best(chunk, pending.threshold);
  const WallClock::duration took = WallClock::now() - start;
  deliver(worker, chunk);
  if (profile) {
    const std::lock_guard lock(partial_mutex_);
    worker.count_work(*profile);
  }

  pending.partial.add(std::move(solved), job_);
  // A worker's runs ascend, so a later one that only ties is no better.
  if (options.keep_best == std::ssize(pending.partial.best))
    pending.threshold = pending.partial.best.back().value;
  const std::lock_guard lock(mutex_);
  progress_.done += chunk.runs;
  progress_.failed += failed;
  return took;
}

void Execution::deliver_predictions(Worker& worker, const Chunk& chunk) {
  const auto [shape, first_column] = job_.predictions_of(chunk.first_run, chunk.runs);
  if (predictions.present()) return worker.store_predictions(chunk, predictions, first_column);
  const Array part = make_array(shape.type, shape.shape);
  worker.store_predictions(chunk, part, 0);
  if (folder_ != nullptr) folder_->write_predictions(part, first_column);
}

void Execution::deliver(Worker& worker, const Chunk& chunk) {
  if (job_.data.predictions.present() && chunk.first_row == 0) deliver_predictions(worker, chunk);
  if (!job_.options.output.empty() && job_.kept.status.present())
    return worker.fetch_in_pieces([&](const RunArrays& piece, std::int64_t first_run) {
      const auto arrival = WallClock::now();
      const TraceRange range("write");
      if (folder_ != nullptr) folder_->write(piece, chunk.first_run + first_run, chunk.first_row);
      note_arrival(arrival);
    });
  if (in_place_ && chunk.runs == job_.batch.runs) {
    arrays = worker.arrays();
  } else if (job_.kept.status.present()) {
    allocate_result();
    worker.store(arrays, chunk);
  }
  note_arrival(WallClock::now());
}

// `arrival` is when some results reached host memory. The time since then went into writing them.
void Execution::note_arrival(WallClock::time_point arrival) {
  const std::lock_guard lock(mutex_);
  last_arrival_ = std::max(last_arrival_, arrival);
  timing.write_ms += milliseconds(WallClock::now() - arrival);
}

void Execution::commit(Worker& worker, Pending& pending) {
  const std::lock_guard lock(partial_mutex_);
  const auto start = WallClock::now();
  worker.take_tallies(partial.tallies);
  partial.add(std::exchange(pending.partial, {}), job_);
  if (!job_.options.reduce.empty()) note_arrival(WallClock::now());
  if (folder_ == nullptr || start < pending.due) return;
  folder_->save_part(partial.to_bytes());
  pending.due = WallClock::now() + std::max<WallClock::duration>(
                                       checkpoint_interval, work_per_checkpoint * (WallClock::now() - start));
}

void Execution::watch(int index, const abi::Queue& queue) {
  std::unique_lock lock(mutex_);
  if (error_) throw Abandoned();
  started_[index] = std::min<std::int64_t>(queue.next, chunk_runs_[index]);
  failing_[index] = queue.failed;
  if (index != 0 || !job_.options.on_progress || WallClock::now() - last_report_ < 0.9 * watch_interval)
    return;
  last_report_ = WallClock::now();
  Progress now = progress_;
  for (std::size_t i = 0; i < workers_.size(); ++i) now.done += started_[i], now.failed += failing_[i];
  now.done = std::min(now.done, now.total);
  now.seconds = milliseconds(last_report_ - start_) / 1000;
  lock.unlock();
  job_.options.on_progress(now);
}

}  // namespace odec
