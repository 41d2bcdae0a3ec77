#include "runtime/execution/station.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "compiler/support/embedded.h"
#include "runtime/abi/batch.h"
#include "runtime/device/trace.h"

namespace odec {

std::span<const EmbeddedFile> batch_code_files();

namespace {

// A GPU takes a third of a second to open, and needs many runs to outpace a processor. An adaptive run is
// taken to be long, since a needless GPU costs only that moment. The choice decides a result's last bits, so
// it goes by the job alone, and not by the machine.
bool is_worth_a_gpu(const Options& options, const Batch& batch, const abi::Manifest& model) {
  constexpr double fewest_runs = 1024, operations_while_opening = 3e10;
  const double* duration = options.duration ? std::get_if<double>(&*options.duration) : nullptr;
  const double steps =
      options.dt && duration != nullptr && (options.fixed || model.has_noise) ? *duration / *options.dt : 1e4;
  const auto runs = static_cast<double>(batch.runs);
  return runs >= fewest_runs &&
         runs * steps * static_cast<double>(model.step_cost) >= operations_while_opening;
}

}  // namespace

Kernel Station::program_kernel(const Program& program, const std::shared_ptr<void>& module,
                               std::string_view name) const {
  KernelShape shape{.persistent = true};
  if (device_->gpu) {
    shape.block_size = static_cast<int>(block_size_.value_or(program.manifest.gpu->block_size));
    shape.resident_warps = resident_warps_.value_or(0);
    shape.lanes = program.manifest.gpu->lanes;
    shape.workspace_bytes = program.manifest.gpu->workspace_bytes;
  } else {
    shape.lanes = program.manifest.cpu->lanes;
    shape.workspace_bytes = program.manifest.cpu->workspace_bytes;
  }
  return device_->kernel(module, name, shape);
}

void Station::load(const Program& program, std::function<Program()> get_fallback, const Options& options) {
  block_size_ = options.block_size;
  resident_warps_ = options.resident_warps;
  const std::shared_ptr<void> module = device_->load(program.code);
  solve_ = program_kernel(program, module, abi::solve_kernel);
  schedule_ =
      program.manifest.per_run_schedule() ? program_kernel(program, module, abi::schedule_kernel) : Kernel();
  get_fallback_ = std::move(get_fallback);
  fallback_.reset();
}

void Station::load_batch_module(std::string_view module, std::initializer_list<std::string_view> kernels) {
  if (batch_kernels_.contains(*kernels.begin())) return;
  const std::string file = fmt::format("{}.{}", module, device_->gpu ? "ptx" : device_->architecture);
  const auto loaded =
      device_->load(std::string(std::ranges::find(batch_code_files(), file, &EmbeddedFile::name)->content));
  std::map<std::string_view, Kernel> found;
  for (const std::string_view name : kernels)
    found[name] =
        device_->kernel(loaded, name,
                        {.lanes = device_->gpu ? 32 : abi::batch_cpu_lanes,
                         .values_per_item = name.starts_with("odec_tally") ? abi::tally::runs_per_lane : 1});
  batch_kernels_.merge(found);
}

void Station::prepare(const Job& job, int workers) {
  const Options& options = job.options;
  if (!job.batch.varied.empty())
    load_batch_module("sweep", {"odec_linspace", "odec_geomspace", "odec_lookup"});
  if (!options.sample.empty()) load_batch_module("sample", {"odec_sample"});
  if (!options.reduce.empty() || options.keep_best)
    load_batch_module(
        "reduce", {"odec_tally_f32", "odec_tally_f64", "odec_select_f32", "odec_select_f64", "odec_gather"});
  if (std::exchange(borrowed_stream_, options.stream) != options.stream) streams_.clear();
  while (std::ssize(streams_) < workers) streams_.push_back(device_->make_stream(options.stream));
  for (const auto& stream : streams_) {
    stream->reset_clock();
    if (job.batch.gpu && !options.stream) stream->follow_default_stream();
  }
}

const Kernel& Station::fallback() {
  const std::lock_guard lock(fallback_mutex_);
  if (!fallback_) {
    const TraceRange range("compile");
    const auto start = Clock::now();
    const Program program = get_fallback_();
    fallback_ = program_kernel(program, device_->load(program.code), abi::solve_kernel);
    fallback_ms_ += milliseconds(Clock::now() - start);
  }
  return *fallback_;
}

double Station::kernel_ms() const {
  double longest = 0;
  for (const auto& first : streams_)
    for (const auto& last : streams_) longest = std::max(longest, last->milliseconds_since(*first));
  return longest;
}

bool Station::holds_back_warps() const {
  const auto is_held_back = [](const Kernel& kernel) { return kernel.resident_groups < kernel.most_groups; };
  return is_held_back(solve_) || (fallback_ && is_held_back(*fallback_));
}

void Station::describe(const Job& job, const Plan& plan, Profile& profile) const {
  const Roofline& peak = device_->peak;
  profile.peak_operations += job.solved.final.type == Type::f32 ? peak.f32_operations : peak.f64_operations;
  profile.peak_bytes += peak.bytes;
  if (!device_->gpu || !profile.kernels.empty()) return;
  const auto add = [&](const std::string& method, const Kernel& kernel) {
    profile.kernels.push_back(
        {method, kernel.registers, kernel.local_bytes + kernel.workspace_bytes / kernel.lanes,
         (plan.fills_device ? kernel.most_groups : kernel.resident_groups) / device_->multiprocessors,
         device_->most_warps});
  };
  add(job.manifest().method, solve_);
  if (fallback_) add(job.manifest().fallback, *fallback_);
}

std::vector<int> choose_gpus(const Options& options, const Batch& batch, const ProgramSource& source) {
  const bool is_settled = options.device == "auto" && (options.target == "gpu" || options.target == "cpu");
  const std::string_view wanted = is_settled ? options.target : options.device;
  int number = -1;
  if (wanted.starts_with("gpu:") &&
      std::from_chars(wanted.begin() + 4, wanted.end(), number).ptr != wanted.end())
    number = -1;
  if (number < 0 && wanted != "auto" && wanted != "cpu" && wanted != "gpu" && wanted != "all")
    throw UserError(fmt::format("--device takes auto, cpu, gpu, gpu:N or all, not `{}`", wanted));
  if (batch.gpu) {
    if (wanted != "auto" && wanted != "gpu" && number != *batch.gpu)
      throw UserError(
          fmt::format("the table is on gpu:{}, so the solve cannot run on `{}`", *batch.gpu, wanted));
    return {*batch.gpu};
  }
  const bool may_use_cpu = !source.is_folder() || source.description().cpu,
             may_use_gpu = !source.is_folder() || source.description().gpu;
  const bool optional = wanted == "auto" && may_use_cpu;
  if (wanted == "cpu" ||
      (optional && (!may_use_gpu || !is_worth_a_gpu(options, batch, source.description()))))
    return {};

  const GpuCensus census = count_gpus();
  if (census.count == 0 && optional) return {};
  if (census.count == 0)
    throw UserError(fmt::format("there is no GPU to use: {}; try --device cpu", census.why_none));
  if (number >= census.count)
    throw UserError(fmt::format("there is no gpu:{}; the last one is gpu:{}", number, census.count - 1));
  if (wanted != "all") return {number >= 0 ? number : options.team.rank_on_host % census.count};
  std::vector<int> all(census.count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace odec
