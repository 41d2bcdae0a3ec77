// A solve from start to end: options → batch → devices → program → job → plan → execution → result.
#include "odec/solver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/device/trace.h"
#include "runtime/execution/execution.h"
#include "runtime/execution/footprint.h"
#include "runtime/execution/launch_tuner.h"
#include "runtime/execution/statistics.h"
#include "runtime/job/request.h"
#include "runtime/job/result_metadata.h"
#include "runtime/options/check.h"
#include "runtime/results/arrays.h"
#include "runtime/solver/device_choice.h"
#include "runtime/solver/dry_run.h"
#include "runtime/solver/tuning.h"

namespace odec {
namespace {

void set_best(Result& result, const Job& job, const std::vector<KeptRun>& best) {
  RunArrays& arrays = result;
  arrays = resized(job.solved, std::ssize(best));
  place(arrays, make_array(Type::u8, {static_cast<std::int64_t>(bytes_of(arrays))}).data);
  result.run_numbers = make_array(Type::i64, {std::ssize(best)});
  for (std::int64_t i = 0; i < std::ssize(best); ++i) {
    write_column(arrays, i, best[i].column);
    elements<std::int64_t>(result.run_numbers)[i] = best[i].run;
  }
}

PartialResult read_parts(const ResultFolder& folder, const Job& job) {
  PartialResult sum;
  for (const std::string& part : folder.parts())
    if (auto partial = PartialResult::from_bytes(part)) sum.add(*std::move(partial), job);
  return sum;
}

void add(Timing& total, const Timing& more) {
  for (const auto& [name, field] : timing_fields) total.*field += more.*field;
}

// Such as "tsit5+rodas5p".
std::string methods_used(const abi::Manifest& manifest, const PartialResult& partial) {
  std::vector<std::string> methods{manifest.method};
  for (std::size_t i = 0; i < partial.runs_by_pass.size(); ++i) {
    const std::string& method = manifest.passes.at(i).method;
    if (partial.runs_by_pass[i] > 0 && !method.empty() && std::ranges::count(methods, method) == 0)
      methods.push_back(method);
  }
  return fmt::to_string(fmt::join(methods, "+"));
}

void synchronise(const Team& team) {
  if (team.size > 1) team.barrier();
}

}  // namespace

class Solver::State {
 public:
  explicit State(const Options& options) : source_(options), names_(source_.description()) {}

  const abi::Manifest& description() const { return source_.description(); }
  const SettableNames& names() const { return names_; }

  Result solve(const Options& options, std::int64_t most_runs = run_limit) {
    Job job = prepare(options, most_runs);
    return options.output.empty() ? solve_in_memory(job) : solve_to_folder(job);
  }

  std::string plan(const Options& options) {
    const Job job = prepare(options);
    return describe(job, plan_chunks(job, devices_), devices_);
  }

  // On one device, whose choice goes by the whole batch.
  TunedSettings tune(Options options, const TuningLog& report) {
    const std::int64_t runs = compile(options).runs;
    const std::optional<int> gpu = devices_[0]->gpu;
    options.device = gpu ? fmt::format("gpu:{}", *gpu) : "cpu";
    const TuningProblem problem{runs,
                                gpu.has_value(),
                                devices_[0]->width,
                                !source_.is_folder(),
                                program_.manifest.adaptive,
                                [this](const Options& candidate, std::int64_t most_runs) {
                                  launch_tuner_ = {};
                                  return solve(candidate, most_runs);
                                }};
    return race(std::move(options), problem, report);
  }

  Batch compile(const Options& options) {
    check_options(options);
    Batch batch = make_batch(options, names_, files_);
    if (batch.gpu && !options.output.empty())
      throw UserError("with inputs on a GPU the results stay there, so they cannot go to a folder");
    const std::vector<int> gpus = choose_gpus(options, batch, source_);
    const auto start = Clock::now();
    try {
      open_devices(gpus, options.threads);
      provide_program(options, batch);
    } catch (const std::runtime_error&) {
      // The GPU is too old, full or reserved for another process.
      if (gpus.empty() || options.device != "auto" || options.target == "gpu" || batch.gpu ||
          options.team.size > 1)
        throw;
      open_devices({}, options.threads);
      provide_program(options, batch);
    }
    overhead_.compile_ms += milliseconds(Clock::now() - start);
    return batch;
  }

 private:
  Job prepare(const Options& options, std::int64_t most_runs = run_limit) {
    Job job{options, names_, program_, slots_, compile(options)};
    job.time_tables = make_time_tables(options, job.batch.forcing, job.manifest(), files_, job.batch.runs);
    thin_out(job.batch, most_runs);
    resolve(job);
    overhead_ = {.compile_ms = overhead_.compile_ms};
    if (job.manifest().per_run_schedule() &&
        (options.save_every || options.summary_every || !options.reduce.empty())) {
      Execution pass(job, plan_chunks(job, devices_), contexts_, nullptr);
      set_recording(job, pass.survey_recording());
      add(overhead_, pass.timing);
    }
    return job;
  }

  // The files of a folder need the exact length, which takes a pass over all runs. In memory a guess from a
  // pilot will do, and the batch is solved again only if that falls short.
  void size_event_log(Job& job) {
    if (!logs_events(job.options)) return;
    const bool guesses = job.options.output.empty() && job.batch.runs > pilot_runs;
    Execution pass(job, plan_chunks(job, devices_), contexts_, nullptr);
    const std::int64_t most = pass.most_events(guesses ? pilot_runs : job.batch.runs);
    set_event_capacity(job, guesses ? most + most / 4 : most);
    add(overhead_, pass.timing);
  }

  Result solve_in_memory(Job& job) {
    require_space(job);
    size_event_log(job);
    for (;;) {
      if (job.solved.event_log.present()) require_space(job);
      const ChunkPlan plan = plan_chunks(job, devices_);
      const Timing best = time_repeats(job, plan);
      const auto execution = execute(job, plan, nullptr, {});
      const std::int64_t events = execution->partial.most_events;
      if (events <= job.arguments.event_capacity) {
        Result result = collect(job, *execution, execution->arrays, best);
        if (result.event_log.present()) result.event_log.shape[0] = events;
        return result;
      }
      add(overhead_, execution->timing);
      set_event_capacity(job, events);
    }
  }

  void open_devices(const std::vector<int>& gpus, std::optional<std::int64_t> threads) {
    if (!devices_.empty() && gpus == gpus_ && threads == threads_) return;
    devices_.clear();
    contexts_.clear();
    loaded_ = false;
    for (const int number : gpus) contexts_.push_back(std::make_unique<DeviceContext>(open_gpu(number)));
    if (gpus.empty())
      contexts_.push_back(
          std::make_unique<DeviceContext>(open_cpu(static_cast<int>(threads.value_or(available_threads())))));
    for (const auto& context : contexts_) devices_.push_back(&context->device());
    gpus_ = gpus;
    threads_ = threads;
  }

  void provide_program(const Options& options, const Batch& batch) {
    CodeTarget oldest{devices_[0]->gpu.has_value(), devices_[0]->architecture};
    for (const Device* device : devices_)
      if (oldest.runs(device->architecture)) oldest.architecture = device->architecture;
    ProgramRequest request = make_request(options, batch, names_, std::move(oldest));
    const bool is_covered = request_ && request_->covers(request);
    if (is_covered && loaded_ && contexts_[0]->suits(options)) return;
    const TraceRange range("compile");
    loaded_ = false;
    launch_tuner_ = {};
    if (!is_covered) {
      // So that two kinds of job in turn do not each compile again.
      if (request_ && !source_.is_folder() && request_->essentials == request.essentials)
        request.widen(*request_);
      program_ = source_.get(request);
      request_ = std::move(request);
      const SettableNames compiled(program_.manifest);
      slots_.clear();
      for (const std::string& label : description().settable.labels) {
        const SettableNames::Match match = compiled.find(label);
        slots_.push_back(match.empty() ? -1 : match[0]);
        ensure(!match.empty() || !std::ranges::binary_search(request_->vary, std::ssize(slots_) - 1),
               "the program lacks a settable value");
      }
    }
    for (const auto& context : contexts_)
      context->load(
          program_, [this](const abi::Pass& pass) { return source_.get_later(*request_, pass); }, options);
    loaded_ = true;
  }

  void require_space(const Job& job) const {
    if (const auto problem = find_shortage(job, *devices_[0])) throw option_error("{}", *problem);
  }

  std::unique_ptr<Execution> execute(const Job& job, const ChunkPlan& plan, const ResultFolder* folder,
                                     const PartialResult& earlier) {
    const ChunkPlan improved = launch_tuner_.improve(plan, job, contexts_[0]->holds_back_warps());
    auto execution = std::make_unique<Execution>(job, improved, contexts_, folder);
    execution->run(earlier);
    launch_tuner_.note(improved, job, execution->timing.kernel_ms);
    return execution;
  }

  // All but the last of the repeats, which are only timed.
  Timing time_repeats(const Job& job, const ChunkPlan& plan) {
    Timing best{.kernel_ms = INFINITY, .solve_ms = INFINITY};
    for (std::int64_t round = 1; round < job.options.repeat; ++round) {
      const Timing timing = execute(job, plan, nullptr, {})->timing;
      overhead_.compile_ms += timing.compile_ms;
      best.kernel_ms = std::min(best.kernel_ms, timing.kernel_ms);
      best.solve_ms = std::min(best.solve_ms, timing.solve_ms);
    }
    return best;
  }

  Result collect(const Job& job, Execution& execution, const RunArrays& arrays, const Timing& best) {
    const PartialResult& partial = execution.partial;
    Result result = result_metadata(job);
    static_cast<RunArrays&>(result) = arrays;
    if (job.options.keep_best) set_best(result, job, partial.best);
    if (!job.options.reduce.empty()) set_statistics(result, job, partial.tallies, execution.pilot);
    result.method = methods_used(job.manifest(), partial);
    for (const Device* device : devices_) result.device += (result.device.empty() ? "" : ", ") + device->name;
    result.failures = partial.failures;
    result.chunks = partial.chunks;
    result.timing = execution.timing;
    result.profile = execution.profile;
    result.timing.kernel_ms = std::min(result.timing.kernel_ms, best.kernel_ms);
    result.timing.solve_ms = std::min(result.timing.solve_ms, best.solve_ms);
    add(result.timing, std::exchange(overhead_, {}));
    return result;
  }

  // The first process of a team prepares the folder and finishes it. All learn from it what is left to do.
  Result solve_to_folder(Job& job) {
    const Options& options = job.options;
    const Team& team = options.team;
    ResultFolder folder(options);
    using enum ResultFolder::Contents;
    ResultFolder::Contents state = unfinished;
    Fingerprint hashes;
    if (team.rank == 0) {
      if (!options.resume) require_space(job);
      state = folder.claim(hashes = fingerprint(job));
    }
    if (state != finished) size_event_log(job);
    if (state == fresh) {
      require_space(job);
      folder.create({hashes, plan_chunks(job, devices_).slice_rows}, job.kept);
    }
    synchronise(team);
    if (!folder.has_work()) return team.rank == 0 ? open_result(options.output) : Result();
    const ResumeKey key = folder.join(job.kept);
    const PartialResult earlier = read_parts(folder, job);
    synchronise(team);

    const ChunkPlan plan = plan_chunks(job, devices_, key.slice_rows);
    const Timing best = time_repeats(job, plan);
    const auto execution = execute(job, plan, &folder, earlier);
    if (team.size > 1) {
      folder.save_part(execution->partial.to_bytes());
      synchronise(team);
      if (team.rank > 0) return {};
      execution->partial = read_parts(folder, job);
    } else {
      execution->partial.add(earlier, job);
    }
    if (execution->partial.amount_done() != plan.slices * job.batch.runs)
      throw std::runtime_error(
          "some work did not reach the result folder; all processes must share its file system");
    const Result result = collect(job, *execution, job.kept, best);
    folder.finish(result, to_json(result, options, job.manifest(), key));
    Result mapped = open_result(options.output);
    mapped.profile = result.profile;
    return mapped;
  }

  ProgramSource source_;
  SettableNames names_;
  InputFiles files_;

  std::optional<ProgramRequest> request_;
  Program program_;
  std::vector<int> slots_;
  Timing overhead_;  // of compiling and of earlier passes, for the next result

  std::vector<int> gpus_;
  std::optional<std::int64_t> threads_;
  std::vector<std::unique_ptr<DeviceContext>> contexts_;
  std::vector<Device*> devices_;
  LaunchTuner launch_tuner_;
  bool loaded_ = false;  // whether the contexts have `program_`
};

Solver::Solver(Options options)
    : options(std::move(options)), state_(std::make_unique<State>(this->options)) {}
Solver::Solver(Solver&&) noexcept = default;
Solver& Solver::operator=(Solver&&) noexcept = default;
Solver::~Solver() = default;

Result Solver::solve() { return state_->solve(options); }

void Solver::compile() { state_->compile(options); }

std::string Solver::plan() { return state_->plan(options); }

TunedSettings Solver::tuned_settings(const TuningLog& report) { return state_->tune(options, report); }

std::string Solver::tune(const TuningLog& report) { return as_flags(tuned_settings(report)); }

ModelInfo Solver::model() {
  const abi::Manifest& manifest = state_->description();
  ModelInfo info{.name = manifest.name, .summaries = manifest.summaries.labels};
  for (int i = 0; i < manifest.settable.size(); ++i) {
    const auto [is_state, default_value] = manifest.settable_values[i];
    (is_state ? info.states : info.parameters)
        .push_back({manifest.settable.labels[i], default_value, state_->names().array_of(i)});
  }
  return info;
}

}  // namespace odec
