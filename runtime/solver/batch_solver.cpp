#include "runtime/solver/batch_solver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/execution/footprint.h"
#include "runtime/execution/statistics.h"
#include "runtime/job/backward.h"
#include "runtime/job/data.h"
#include "runtime/job/model_variant.h"
#include "runtime/job/result_metadata.h"
#include "runtime/options/check.h"
#include "runtime/results/arrays.h"
#include "runtime/solver/carry.h"
#include "runtime/solver/device_choice.h"
#include "runtime/solver/dry_run.h"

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
    if (partial.runs_by_pass[i] > 0 && !method.empty() && !std::ranges::contains(methods, method))
      methods.push_back(method);
  }
  return fmt::to_string(fmt::join(methods, "+"));
}

// The machine code may differ, since a cluster's processors and GPUs need not all be of one generation.
void require_same_job(const Fingerprint& own, const Fingerprint& first, const Team& team) {
  for (const auto& [what, hash] : own)
    if (what != fingerprint_of_code && (!first.contains(what) || first.at(what) != hash))
      throw option_error(
          "{} is not the same for rank {} as for rank 0{}", what, team.rank,
          what == fingerprint_of_device ? message("; choose --device cpu or --device gpu") : Message());
}

void synchronise(const Team& team) {
  if (team.size > 1) team.barrier();
}

}  // namespace

Batch BatchSolver::compile(const Options& options, bool has_turned) {
  check_options(options);
  choose_variant(inputs_.source, inputs_.names, options, inputs_.files);
  Batch batch = make_batch(options, inputs_.names, inputs_.files);
  const abi::Manifest& model = inputs_.names.manifest();
  batch.is_backward =
      is_known_backward(options, model).value_or(inputs_.source.is_folder() ? model.is_backward : has_turned);
  if (batch.gpu && !options.output.empty())
    throw UserError("with inputs on a GPU the results stay there, so they cannot go to a folder");
  const auto use = [&](const std::vector<int>& gpus) {
    devices_.open(gpus, options.threads);
    if (devices_.provide_program(inputs_.source, inputs_.names, options, batch)) launch_tuner_ = {};
  };
  const std::vector<int> gpus = choose_gpus(options, batch, inputs_.source);
  const auto start = WallClock::now();
  try {
    use(gpus);
  } catch (const std::runtime_error&) {
    // The GPU is too old, full or reserved for another process.
    const bool may_use_cpu =
        options.device == "auto" && options.target != "gpu" && !batch.gpu && options.team.size == 1;
    if (gpus.empty() || !may_use_cpu) throw;
    use({});
  }
  overhead_.compile_ms += milliseconds(WallClock::now() - start);
  return batch;
}

std::string BatchSolver::plan(const Options& options) {
  const Job job = prepare(options, run_limit);
  return describe(job, plan_chunks_of(job), devices_.devices());
}

Result BatchSolver::solve(const Options& options, const std::optional<Verification>& verification) {
  Job job = prepare(options, run_limit);
  Result result = options.output.empty() ? solve_in_memory(job) : solve_to_folder(job, verification);
  if (verification) result.verification = verification;
  return result;
}

Result BatchSolver::solve_sample(const Options& options, std::int64_t most_runs) {
  launch_tuner_ = {};
  Job job = prepare(options, most_runs);
  Result result = solve_in_memory(job);
  result.run_numbers = make_array(Type::i64, {result.runs});
  for (std::int64_t i = 0; i < result.runs; ++i)
    elements<std::int64_t>(result.run_numbers)[i] = i * job.batch.step;
  return result;
}

Job BatchSolver::prepare(const Options& options, std::int64_t most_runs, bool has_turned) {
  Batch batch = compile(options, has_turned);
  for (Device* device : devices_.devices()) device->release_stale_memory();
  Job job{options, inputs_.names, devices_.program(), devices_.slots(), std::move(batch)};
  load_time_tables(job, inputs_.files);
  if (most_runs < run_limit) job.data.predictions = {};
  overhead_ = {.compile_ms = overhead_.compile_ms};
  const std::optional<Job> unthinned =
      job.batch.chains && !options.dry_run ? std::optional(job) : std::nullopt;
  thin_out(job.batch, most_runs);
  resolve(job);
  check_coverage(job);
  const bool needs_recording = job.manifest().per_run_intervals() || options.save_every ||
                               options.summary_every || !options.reduce.empty();
  const bool may_turn =
      !has_turned && !is_known_backward(options, job.manifest()) && !inputs_.source.is_folder();
  if (job.manifest().per_run_schedule() && (needs_recording || may_turn)) {
    constexpr std::int64_t runs_that_decide = 64;
    Execution survey(job, plan_chunks_of(job), devices_.contexts(), nullptr);
    const std::optional<Recording> recording =
        survey.survey_recording(needs_recording ? job.batch.runs : runs_that_decide);
    add(overhead_, survey.timing);
    if (!recording && may_turn) return prepare(options, most_runs, true);
    if (needs_recording) set_recording(job, recording.value_or(Recording()));
  }
  check_order_of_saving(job);
  if (unthinned) {
    Timing chains;
    job.carried = solve_chains(*unthinned, devices_.contexts(), chains);
    add(overhead_, chains);
  }
  return job;
}

void BatchSolver::require_space(const Job& job) const {
  if (const auto shortage = find_shortage(job, *devices_.devices()[0])) throw option_error("{}", *shortage);
}

// The files of a folder need the exact length, which takes a solve of all runs. In memory a pilot's length
// and a quarter more will do, and the batch is solved again only if that falls short.
void BatchSolver::size_event_log(Job& job) {
  if (!logs_events(job.options)) return;
  const bool guesses = job.options.output.empty() && job.batch.runs > pilot_runs;
  Execution survey(job, plan_chunks_of(job), devices_.contexts(), nullptr);
  const std::int64_t most = survey.most_events(guesses ? pilot_runs : job.batch.runs);
  set_event_capacity(job, guesses ? most + most / 4 : most);
  add(overhead_, survey.timing);
}

std::unique_ptr<Execution> BatchSolver::execute(const Job& job, const ChunkPlan& plan,
                                                const ResultFolder* folder, const PartialResult& earlier) {
  const ChunkPlan improved = launch_tuner_.improve(plan, job, devices_.contexts()[0]->holds_back_warps());
  auto execution = std::make_unique<Execution>(job, improved, devices_.contexts(), folder);
  execution->run(earlier);
  devices_.note_solve(execution->timing.kernel_ms);
  launch_tuner_.note(improved, job, execution->timing.kernel_ms);
  return execution;
}

// All but the last of the repeats, which are only timed.
Timing BatchSolver::time_repeats(const Job& job, const ChunkPlan& plan) {
  Timing best{.kernel_ms = INFINITY, .solve_ms = INFINITY};
  for (std::int64_t round = 1; round < job.options.repeat; ++round) {
    const Timing timing = execute(job, plan, nullptr, {})->timing;
    overhead_.compile_ms += timing.compile_ms;
    best.kernel_ms = std::min(best.kernel_ms, timing.kernel_ms);
    best.solve_ms = std::min(best.solve_ms, timing.solve_ms);
  }
  return best;
}

Result BatchSolver::collect(const Job& job, Execution& execution, const RunArrays& arrays,
                            const Timing& best) {
  const PartialResult& partial = execution.partial;
  Result result = result_metadata(job);
  static_cast<RunArrays&>(result) = arrays;
  if (execution.predictions.data) result.predictions = execution.predictions;
  if (job.options.keep_best) set_best(result, job, partial.best);
  if (!job.options.reduce.empty()) set_statistics(result, job, partial.tallies, execution.pilot);
  result.method = methods_used(job.manifest(), partial);
  for (const Device* device : devices_.devices())
    result.device += (result.device.empty() ? "" : ", ") + device->name;
  result.failures = partial.failures;
  result.chunks = partial.chunks;
  result.timing = execution.timing;
  result.profile = execution.profile;
  result.timing.kernel_ms = std::min(result.timing.kernel_ms, best.kernel_ms);
  result.timing.solve_ms = std::min(result.timing.solve_ms, best.solve_ms);
  add(result.timing, std::exchange(overhead_, {}));
  return result;
}

Result BatchSolver::solve_in_memory(Job& job) {
  require_space(job);
  size_event_log(job);
  for (;;) {
    if (job.solved.event_log.present()) require_space(job);
    const ChunkPlan plan = plan_chunks_of(job);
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

// The first process of a team prepares the folder and finishes it. All learn from it what is left to do.
Result BatchSolver::solve_to_folder(Job& job, const std::optional<Verification>& verification) {
  const Options& options = job.options;
  const Team& team = options.team;
  ResultFolder folder(options);
  using enum ResultFolder::Contents;
  ResultFolder::Contents contents = unfinished;
  const Fingerprint hashes = fingerprint(job);
  if (team.rank == 0) {
    if (!options.resume) require_space(job);
    contents = folder.claim(hashes);
  }
  if (contents != finished) size_event_log(job);
  if (contents == fresh) {
    require_space(job);
    folder.create({hashes, plan_chunks_of(job).slice_rows}, job.kept, job.data.predictions);
  }
  synchronise(team);
  if (!folder.has_work()) return team.rank == 0 ? open_result(options.output) : Result();
  const ResumeKey key = folder.join(job.kept, job.data.predictions);
  require_same_job(hashes, key.fingerprint, team);
  const PartialResult earlier = read_parts(folder, job);
  synchronise(team);

  const ChunkPlan plan = plan_chunks(job, devices_.contexts(), key.slice_rows);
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
  Result result = collect(job, *execution, job.kept, best);
  result.verification = verification;
  folder.finish(result, to_json(result, options, job.manifest(), key));
  Result mapped = open_result(options.output);
  mapped.profile = result.profile;
  return mapped;
}

}  // namespace odec
