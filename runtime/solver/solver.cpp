// A solve from start to end: options → batch → devices → program → job → plan → execution → result.
#include "odec/solver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/device/trace.h"
#include "runtime/execution/execution.h"
#include "runtime/execution/experience.h"
#include "runtime/execution/room.h"
#include "runtime/execution/statistics.h"
#include "runtime/job/outline.h"
#include "runtime/job/request.h"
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

Ledger read_parts(const ResultFolder& folder, const Job& job) {
  Ledger sum;
  for (const std::string& part : folder.parts())
    if (auto ledger = Ledger::from_bytes(part)) sum.add(*std::move(ledger), job);
  return sum;
}

void add(Timing& total, const Timing& more) {
  for (const auto& [name, field] : timing_fields) total.*field += more.*field;
}

void meet(const Team& team) {
  if (team.size > 1) team.barrier();
}

}  // namespace

class Solver::State {
 public:
  explicit State(const Options& options) : source_(options), names_(source_.description()) {}

  const abi::Manifest& description() const { return source_.description(); }

  Result solve(const Options& options, std::int64_t most_runs = run_limit) {
    Job job = prepare(options, most_runs);
    return options.output.empty() ? solve_in_memory(job) : solve_to_folder(job);
  }

  std::string plan(const Options& options) {
    const Job job = prepare(options);
    return describe(job, make_plan(job, devices_), devices_);
  }

  // On one device, whose choice goes by the whole batch.
  std::string tune(Options options, const Report& report) {
    const std::int64_t runs = compile(options).runs;
    const std::optional<int> gpu = devices_[0]->gpu;
    options.device = gpu ? fmt::format("gpu:{}", *gpu) : "cpu";
    const Course course{runs,
                        gpu.has_value(),
                        devices_[0]->width,
                        !source_.is_folder(),
                        program_.manifest.adaptive,
                        [this](const Options& candidate, std::int64_t most_runs) {
                          experience_ = {};
                          return solve(candidate, most_runs);
                        }};
    return race(std::move(options), course, report);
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
    job.timelines = make_timelines(options, job.batch.forcing, job.manifest(), files_, job.batch.runs);
    thin_out(job.batch, most_runs);
    resolve(job);
    overhead_ = {.compile_ms = overhead_.compile_ms};
    if (job.manifest().per_run_schedule() &&
        (options.save_every || options.summary_every || !options.reduce.empty())) {
      Execution pass(job, make_plan(job, devices_), stations_, nullptr);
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
    Execution pass(job, make_plan(job, devices_), stations_, nullptr);
    const std::int64_t most = pass.most_events(guesses ? pilot_runs : job.batch.runs);
    set_event_capacity(job, guesses ? most + most / 4 : most);
    add(overhead_, pass.timing);
  }

  Result solve_in_memory(Job& job) {
    require_room(job);
    size_event_log(job);
    for (;;) {
      if (job.solved.event_log.present()) require_room(job);
      const Plan plan = make_plan(job, devices_);
      const Timing best = rehearse(job, plan);
      const auto execution = execute(job, plan, nullptr, {});
      const std::int64_t events = execution->ledger.most_events;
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
    stations_.clear();
    loaded_ = false;
    for (const int number : gpus) stations_.push_back(std::make_unique<Station>(open_gpu(number)));
    if (gpus.empty())
      stations_.push_back(
          std::make_unique<Station>(open_cpu(static_cast<int>(threads.value_or(available_threads())))));
    for (const auto& station : stations_) devices_.push_back(&station->device());
    gpus_ = gpus;
    threads_ = threads;
  }

  void provide_program(const Options& options, const Batch& batch) {
    Target oldest{devices_[0]->gpu.has_value(), devices_[0]->architecture};
    for (const Device* device : devices_)
      if (oldest.runs(device->architecture)) oldest.architecture = device->architecture;
    Request request = make_request(options, batch, names_, std::move(oldest));
    const bool is_covered = request_ && request_->covers(request);
    if (is_covered && loaded_ && stations_[0]->suits(options)) return;
    const TraceRange range("compile");
    loaded_ = false;
    experience_ = {};
    if (!is_covered) {
      // So that two kinds of job in turn do not each compile again.
      if (request_ && !source_.is_folder() && request_->essentials == request.essentials)
        request.widen(*request_);
      program_ = source_.get(request);
      request_ = std::move(request);
      const SettableNames compiled(program_.manifest);
      slots_.clear();
      for (const abi::Settable& settable : description().settable) {
        const SettableNames::Match match = compiled.find(settable.name);
        slots_.push_back(match.empty() ? -1 : match[0]);
        ensure(!match.empty() || !std::ranges::binary_search(request_->vary, std::ssize(slots_) - 1),
               "the program lacks a settable value");
      }
    }
    for (const auto& station : stations_)
      station->load(program_, [this] { return source_.get_fallback(*request_, program_.manifest); }, options);
    loaded_ = true;
  }

  void require_room(const Job& job) const {
    if (const auto problem = lack_of_room(job, *devices_[0])) throw UserError(*problem);
  }

  std::unique_ptr<Execution> execute(const Job& job, const Plan& plan, const ResultFolder* folder,
                                     const Ledger& earlier) {
    const Plan improved = experience_.improve(plan, job, stations_[0]->holds_back_warps());
    auto execution = std::make_unique<Execution>(job, improved, stations_, folder);
    execution->run(earlier);
    experience_.note(improved, job, execution->timing.kernel_ms);
    return execution;
  }

  // All but the last of the repeats, which are only timed.
  Timing rehearse(const Job& job, const Plan& plan) {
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
    const Ledger& ledger = execution.ledger;
    Result result = outline(job);
    static_cast<RunArrays&>(result) = arrays;
    if (job.options.keep_best) set_best(result, job, ledger.best);
    if (!job.options.reduce.empty()) set_statistics(result, job, ledger.tallies, execution.pilot);
    if (ledger.stiff_runs > 0) result.method += "+" + job.manifest().fallback;
    for (const Device* device : devices_) result.device += (result.device.empty() ? "" : ", ") + device->name;
    result.failures = ledger.failures;
    result.chunks = ledger.chunks;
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
    using enum ResultFolder::State;
    ResultFolder::State state = unfinished;
    Fingerprint hashes;
    if (team.rank == 0) {
      if (!options.resume) require_room(job);
      state = folder.claim(hashes = fingerprint(job));
    }
    if (state != finished) size_event_log(job);
    if (state == fresh) {
      require_room(job);
      folder.create({hashes, make_plan(job, devices_).slice_rows}, job.kept);
    }
    meet(team);
    if (!folder.has_work()) return team.rank == 0 ? open_result(options.output) : Result();
    const Terms terms = folder.join(job.kept);
    const Ledger earlier = read_parts(folder, job);
    meet(team);

    const Plan plan = make_plan(job, devices_, terms.slice_rows);
    const Timing best = rehearse(job, plan);
    const auto execution = execute(job, plan, &folder, earlier);
    if (team.size > 1) {
      folder.save_part(execution->ledger.to_bytes());
      meet(team);
      if (team.rank > 0) return {};
      execution->ledger = read_parts(folder, job);
    } else {
      execution->ledger.add(earlier, job);
    }
    if (execution->ledger.amount_done() != plan.slices * job.batch.runs)
      throw std::runtime_error(
          "some work did not reach the result folder; all processes must share its file system");
    const Result result = collect(job, *execution, job.kept, best);
    folder.finish(result, to_json(result, options, job.manifest(), terms));
    Result mapped = open_result(options.output);
    mapped.profile = result.profile;
    return mapped;
  }

  ProgramSource source_;
  SettableNames names_;
  InputFiles files_;

  std::optional<Request> request_;
  Program program_;
  std::vector<int> slots_;
  Timing overhead_;  // of compiling and of earlier passes, for the next result

  std::vector<int> gpus_;
  std::optional<std::int64_t> threads_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::vector<Device*> devices_;
  Experience experience_;
  bool loaded_ = false;  // whether the stations have `program_`
};

Solver::Solver(Options options)
    : options(std::move(options)), state_(std::make_unique<State>(this->options)) {}
Solver::Solver(Solver&&) noexcept = default;
Solver& Solver::operator=(Solver&&) noexcept = default;
Solver::~Solver() = default;

Result Solver::solve() { return state_->solve(options); }

void Solver::compile() { state_->compile(options); }

std::string Solver::plan() { return state_->plan(options); }

std::string Solver::tune(const Report& report) { return state_->tune(options, report); }

ModelInfo Solver::model() {
  const abi::Manifest& manifest = state_->description();
  ModelInfo info{.name = manifest.name, .summaries = manifest.summaries};
  for (const abi::Settable& settable : manifest.settable)
    (settable.is_state ? info.states : info.parameters).push_back({settable.name, settable.default_value});
  return info;
}

}  // namespace odec
