#include "runtime/execution/worker.h"

#include <algorithm>

#include "runtime/device/trace.h"
#include "runtime/execution/statistics.h"
#include "runtime/execution/transfer.h"
#include "runtime/results/arrays.h"

namespace odec {
namespace {

struct InterpreterGaveUp : std::exception {};

constexpr std::int64_t word = sizeof(std::int64_t);

std::int64_t block_bytes(const RunArrays& arrays) { return static_cast<std::int64_t>(bytes_of(arrays)); }

// The same memory, cut to fewer runs and rows.
RunArrays narrowed(RunArrays arrays, std::int64_t runs, std::int64_t rows, std::int64_t first_run = 0) {
  for (const RunArrayInfo& info : run_arrays) {
    Array& array = arrays.*info.array;
    if (!array.present()) continue;
    array.shape.back() = runs;
    if (first_run > 0) array.data = {array.data, array.address(0, first_run)};
  }
  if (arrays.series.present()) arrays.series.shape[0] = rows;
  return arrays;
}

}  // namespace

Worker::Worker(const Job& job, const ChunkPlan& plan, DeviceContext& context, int index, Watch watch)
    : job_(job),
      plan_(plan),
      context_(context),
      stream_(context.stream(index)),
      watch_(std::move(watch)),
      capacity_(plan.chunk_runs),
      workspace_limit_(plan.workspace_limit),
      arguments_(job.arguments) {
  try {
    allocate();
  } catch (const OutOfMemory&) {
    shrink();
  }
}

void Worker::shrink() {
  for (;;) {
    if (capacity_ == 1) throw;
    stream_.cancel();
    inputs_.reset();
    history_.release();
    buffers_ = latest_ = gathered_ = {};
    predictions_ = {};
    staging_ = candidates_ = rejected_ = hidden_summaries_ = handover_ = {};
    context_.device().release_idle_memory();
    capacity_ /= 2;
    workspace_limit_ /= 2;
    try {
      return allocate();
    } catch (const OutOfMemory&) {
      continue;
    }
  }
}

void Worker::allocate() {
  Device& device = context_.device();
  const Options& options = job_.options;
  buffers_ = resized(job_.solved, capacity_, plan_.slice_rows);
  place(buffers_, device.allocate(block_bytes(buffers_)), device.gpu);
  if (!options.reduce.empty()) {
    const Cells cells(job_);
    // They outlast a change of capacity.
    if (!tallies_) tallies_ = device.allocate(cells.before_row(plan_.slice_rows) * cells.tally_size() * word);
    if (cells.has_bins() && !edges_)
      edges_ = device.allocate(cells.before_row(plan_.slice_rows) * abi::tally::edges * word);
  }
  if (options.keep_best) {
    gathered_ = resized(job_.solved, std::min(*options.keep_best, capacity_));
    place(gathered_, device.allocate(block_bytes(gathered_)), device.gpu);
    candidates_ = device.allocate((capacity_ + 1) * sizeof(abi::RankedRun));
  }
  predictions_ = job_.room_for_predictions(capacity_);
  if (predictions_.present())
    predictions_.data =
        device.allocate((predictions_.rows() * predictions_.stride + 1) * size_of(predictions_.type));
  if (options.profile) rejected_ = device.allocate(capacity_ * size_of(Type::i32));
  if (device.gpu && !options.output.empty())
    staging_ = device.allocate_on_host(staging_bytes_ =
                                           block_bytes(resized(job_.kept, piece_runs(), plan_.slice_rows)));
  for (const RunArrayInfo& info : run_arrays)
    if (info.argument != nullptr) arguments_.*info.argument = address_of((buffers_.*info.array).data.get());
  arguments_.rejected = address_of(rejected_.get());
  arguments_.stride = buffers_.status.stride;
  if (const std::int64_t rows = job_.arguments.windows * job_.manifest().hidden_summaries; rows > 0)
    hidden_summaries_ = device.allocate(rows * arguments_.stride * size_of(buffers_.final.type));
  arguments_.hidden_summaries = address_of(hidden_summaries_.get());
  if (const std::int64_t values = job_.manifest().handover; values > 0)
    handover_ = device.allocate(values * arguments_.stride * word);
  arguments_.handover = address_of(handover_.get());
  inputs_.emplace(job_, context_, stream_, buffers_.varied, arguments_);
}

// Pinning memory takes twenty times as long as downloading into it, so what goes to a folder passes through a
// small block again and again. Its rows stay long enough to be written quickly.
std::int64_t Worker::piece_runs() const {
  constexpr double block = 64 << 20;
  constexpr std::int64_t long_row = 1 << 14;
  if (!context_.device().gpu) return capacity_;
  const double long_rows = block / std::max(bytes_of(resized(job_.kept, long_row, plan_.slice_rows)), 1.0);
  return std::min(capacity_, long_row * std::max<std::int64_t>(static_cast<std::int64_t>(long_rows), 1));
}

void Worker::finish() {
  try {
    while (!stream_.wait(watch_interval)) watch_(stream_.queue());
  } catch (...) {
    // Now, while the memory that the stream reads and writes still exists.
    stream_.cancel();
    throw;
  }
}

template <class T>
std::vector<T> Worker::download(const void* from, std::int64_t count, std::int64_t pitch) {
  constexpr std::int64_t size = sizeof(T);
  std::vector<T> values(count);
  stream_.copy(pitch == size ? Copy{values.data(), from, count * size}
                             : Copy{values.data(), from, size, count, size, pitch});
  finish();
  return values;
}

void Worker::start(std::size_t pass, const Chunk& chunk) {
  arguments_.launch.runs = chunk.runs;
  // A pilot's runs take their noise from their place in the pilot, which no cut into chunks changes.
  // Chains must meet the same noise as in the job itself.
  arguments_.run_step = job_.batch.chains ? chunk.step * job_.batch.step : 1;
  arguments_.first_run = job_.batch.chains ? chunk.first_run * job_.batch.step : chunk.first_run / chunk.step;
  arguments_.first_row = chunk.first_row;
  arguments_.rows = chunk.rows;
  if (predictions_.present()) {
    arguments_.predictions = chunk.step == 1 ? address_of(predictions_.data.get()) : 0;
    arguments_.prediction_stride = predictions_.stride;
    arguments_.first_prediction = job_.predictions_of(chunk.first_run, 1).second;
  }
  LoadedKernel kernel = context_.pass_kernel(pass);
  if (plan_.fills_device) kernel.resident_groups = kernel.most_groups;
  if (!job_.manifest().passes[pass].takes) lanes_ = kernel.lanes;
  history_.provide(context_.device(), kernel, arguments_, workspace_limit_);
  stream_.launch(kernel, arguments_, workspace_limit_);
}

void Worker::load_inputs(const Chunk& chunk) {
  latest_ = narrowed(buffers_, chunk.runs, chunk.rows);
  inputs_->fill(chunk);
}

void Worker::schedule(const Chunk& chunk) {
  const std::vector<abi::Pass>& passes = job_.manifest().passes;
  load_inputs(chunk);
  start(std::ranges::find(passes, abi::schedule_kernel, &abi::Pass::kernel) - passes.begin(), chunk);
  finish();
}

bool Worker::run_passes(const Chunk& chunk, const std::function<void()>& meanwhile, PartialResult& solved) {
  const std::vector<abi::Pass>& passes = job_.manifest().passes;
  std::array<std::int64_t, abi::mark_count> waiting{};
  bool any_failed = false;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const std::optional<abi::Status> mark = passes[i].takes;
    solved.runs_by_pass.push_back(mark ? std::exchange(waiting[abi::mark_index(*mark)], 0) : chunk.runs);
    if (solved.runs_by_pass.back() == 0) continue;
    const bool is_main = passes[i].program.empty() && passes[i].kernel == abi::solve_kernel;
    for (arguments_.has_grown = 0;; arguments_.has_grown = 1) {
      start(i, chunk);
      if (meanwhile && is_main && arguments_.has_grown == 0) meanwhile();
      finish();
      const abi::Queue queue = stream_.queue();
      if (queue.cancelled != 0) {
        context_.note_long(i);
        throw InterpreterGaveUp();
      }
      any_failed = any_failed || queue.failed > 0;
      std::ranges::transform(waiting, queue.marked, waiting.begin(), std::plus());
      if (std::exchange(waiting[abi::mark_index(abi::Status::history_full)], 0) == 0) break;
      history_.grow();
    }
  }
  ensure(std::ranges::max(waiting) == 0, "no pass took up some marked runs");
  return any_failed;
}

PartialResult Worker::solve(Chunk& chunk, const std::function<void()>& meanwhile) {
  for (;;) {
    try {
      return try_to_solve(chunk, meanwhile);
    } catch (const OutOfMemory&) {
      shrink();
      chunk.runs = std::min(chunk.runs, capacity_);
    } catch (const InterpreterGaveUp&) {
      continue;
    }
  }
}

PartialResult Worker::try_to_solve(const Chunk& chunk, const std::function<void()>& meanwhile) {
  const TraceRange range("kernels");
  // The kernel leaves the log's unused slots alone.
  if (const Array& log = buffers_.event_log; log.rows() > 0)
    stream_.zero(log.data.get(), log.rows() * log.stride * word);
  load_inputs(chunk);
  const std::int64_t slice = chunk.first_row == 0 ? 0 : chunk.first_row / plan_.slice_rows;
  const std::int64_t begin = slice * job_.batch.runs + chunk.first_run;
  PartialResult solved{.done = {{begin, begin + chunk.runs}}, .chunks = 1};
  const bool any_failed = run_passes(chunk, meanwhile, solved);
  if (latest_.event_log.present())
    solved.most_events =
        std::ranges::max(download<std::int32_t>(latest_.event_counts.data.get(), chunk.runs));
  if (any_failed && slice == 0) solved.failures = read_failures(chunk);
  return solved;
}

Failures Worker::read_failures(const Chunk& chunk) {
  Failures failures{.by_status = std::vector<std::int64_t>(status_names().size())};
  const auto statuses = download<abi::Status>(latest_.status.data.get(), chunk.runs);
  for (std::int64_t run = chunk.runs; run-- > 0;) {
    if (statuses[run] <= abi::Status::stopped) continue;
    failures.first_run = run;
    failures.first_status = static_cast<int>(statuses[run]);
    ++failures.by_status.at(failures.first_status);
    ++failures.count;
  }
  failures.first_time = download<double>(latest_.reached.address(0, failures.first_run), 1)[0];
  failures.first_values = download<double>(latest_.varied.address(0, failures.first_run),
                                           latest_.varied.rows(), latest_.varied.stride * word);
  failures.first_run += chunk.first_run;
  return failures;
}

RunArrays Worker::to_host(const RunArrays& from, const RunArrays& wanted) {
  if (!context_.device().gpu) return finish(), from;
  const TraceRange range("download");
  RunArrays host = resized(wanted, from.status.columns(), from.series.shape[0]);
  if (block_bytes(host) > staging_bytes_ || !staging_)
    staging_ = context_.device().allocate_on_host(staging_bytes_ = block_bytes(host));
  place(host, staging_);
  for (const RunArrayInfo& info : run_arrays)
    if ((host.*info.array).present()) stream_.copy(copy_of(from.*info.array, host.*info.array, 0, 0));
  finish();
  return host;
}

RunArrays Worker::fetch(const RunArrays& wanted) { return to_host(latest_, wanted); }

void Worker::fetch_in_pieces(const std::function<void(const RunArrays&, std::int64_t)>& take) {
  const std::int64_t runs = latest_.status.columns(), piece = piece_runs();
  for (std::int64_t first = 0; first < runs; first += piece) {
    take(to_host(narrowed(latest_, std::min(piece, runs - first), latest_.series.shape[0], first), job_.kept),
         first);
    watch_(stream_.queue());
  }
}

void Worker::store(const RunArrays& whole, const Chunk& chunk) {
  const TraceRange range("download");
  const bool same_layout =
      chunk.runs == job_.batch.runs && chunk.rows == job_.rows() && whole.series.present();
  if (same_layout) stream_.copy({whole.status.data.get(), latest_.status.data.get(), block_bytes(whole)});
  for (const RunArrayInfo& info : run_arrays) {
    const Array& to = whole.*info.array;
    const bool is_series = &to == &whole.series;
    if (!same_layout && to.present() && (is_series || chunk.first_row == 0))
      stream_.copy(
          copy_of(latest_.*info.array, to, is_series ? chunk.first_row * to.shape[1] : 0, chunk.first_run));
  }
  finish();
}

void Worker::store_predictions(const Chunk& chunk, const Array& to, std::int64_t column) {
  Array part = predictions_;
  part.shape = job_.predictions_of(chunk.first_run, chunk.runs).first.shape;
  if (part.rows() * part.columns() > 0) stream_.copy(copy_of(part, to, 0, column));
  finish();
}

const LoadedKernel& Worker::real_kernel(std::string_view f32, std::string_view f64) const {
  return context_.batch_kernel(buffers_.final.type == Type::f32 ? f32 : f64);
}

void Worker::tally(const Chunk& chunk, std::span<const double> edges) {
  const Cells cells(job_);
  const std::int64_t size = cells.tally_size();
  if (!tallied_) {
    const std::vector<std::int64_t> empty = empty_tallies(cells.count(chunk), size);
    stream_.copy({tallies_.get(), empty.data(), std::ssize(empty) * word});
    if (edges_)
      stream_.copy({edges_.get(), edges.data() + cells.first(chunk) * abi::tally::edges,
                    cells.count(chunk) * abi::tally::edges * word});
    finish();
    tallied_ = chunk;
  }
  const LoadedKernel& kernel = real_kernel("odec_tally_f32", "odec_tally_f64");
  const std::int64_t segments = divide_up(chunk.runs, kernel.lanes * abi::tally::runs_per_lane);
  std::int64_t cell = 0;
  for (const Array* array : cells.arrays(latest_, chunk)) {
    stream_.launch(kernel,
                   abi::TallyArguments{
                       .launch = {.runs = array->rows() * segments * kernel.lanes},
                       .values = address_of(array->data.get()),
                       .stride = array->stride,
                       .runs = chunk.runs,
                       .segments = segments,
                       .status = arguments_.status,
                       .tallies = address_of(tallies_.get() + cell * size * word),
                       .tally_size = size,
                       .edges = edges_ ? address_of(edges_.get() + cell * abi::tally::edges * word) : 0});
    cell += array->rows();
  }
  finish();
}

void Worker::take_tallies(std::span<std::int64_t> totals) {
  if (!tallied_) return;
  const Cells cells(job_);
  const std::int64_t size = cells.tally_size();
  add_tallies(totals.subspan(cells.first(*tallied_) * size),
              download<std::int64_t>(tallies_.get(), cells.count(*tallied_) * size), size);
  tallied_.reset();
}

void Worker::count_work(Profile& profile) {
  const std::int64_t runs = latest_.steps.columns(), lanes = lanes_;
  const auto steps = download<std::int32_t>(latest_.steps.data.get(), runs),
             rejected = download<std::int32_t>(rejected_.get(), runs);
  for (std::int64_t first = 0; first < runs; first += lanes) {
    std::int32_t longest = 0;
    for (std::int64_t run = first; run < std::min(first + lanes, runs); ++run) {
      profile.steps += steps[run];
      profile.rejected += rejected[run];
      longest = std::max(longest, steps[run] + rejected[run]);
    }
    profile.lockstep_attempts += static_cast<double>(longest * lanes);
  }
  profile.runs += static_cast<double>(runs);
  profile.bytes += bytes_of(resized(latest_, runs));
}

std::vector<KeptRun> Worker::best(const Chunk& chunk, double threshold) {
  std::byte* const count = candidates_.get();
  std::byte* const list = count + sizeof(abi::RankedRun);
  stream_.zero(count, sizeof(std::int32_t));
  stream_.launch(real_kernel("odec_select_f32", "odec_select_f64"),
                 abi::SelectArguments{{.runs = chunk.runs},
                                      address_of(latest_.summaries.address(job_.by, 0)),
                                      arguments_.status,
                                      threshold,
                                      address_of(count),
                                      address_of(list)});
  auto chosen = download<abi::RankedRun>(list, download<std::int32_t>(count, 1)[0]);
  const std::int64_t kept = std::min(std::ssize(chosen), *job_.options.keep_best);
  if (kept == 0) return {};
  // A partial sort would be at its worst on a sweep whose values fall.
  const auto is_better = [](const abi::RankedRun& a, const abi::RankedRun& b) {
    return a.value < b.value || (a.value == b.value && a.run < b.run);
  };
  std::nth_element(chosen.begin(), chosen.begin() + kept - 1, chosen.end(), is_better);
  std::sort(chosen.begin(), chosen.begin() + kept, is_better);

  stream_.copy({list, chosen.data(), kept * static_cast<std::int64_t>(sizeof(abi::RankedRun))});
  for (const RunArrayInfo& info : run_arrays) {
    const Array &from = latest_.*info.array, &to = gathered_.*info.array;
    if (from.rows() > 0)
      stream_.launch(context_.batch_kernel("odec_gather"), abi::GatherArguments{{.runs = kept},
                                                                                address_of(list),
                                                                                address_of(from.data.get()),
                                                                                address_of(to.data.get()),
                                                                                from.stride,
                                                                                to.stride,
                                                                                from.rows(),
                                                                                size_of(from.type)});
  }
  const RunArrays host = to_host(narrowed(gathered_, kept, job_.rows()), job_.solved);
  std::vector<KeptRun> runs;
  runs.reserve(kept);
  for (std::int64_t i = 0; i < kept; ++i)
    runs.push_back({chosen[i].value, chunk.first_run + chosen[i].run, read_column(host, i)});
  return runs;
}

}  // namespace odec
