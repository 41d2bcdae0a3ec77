#include "runtime/execution/device_context.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/embedded.h"
#include "runtime/abi/batch.h"
#include "runtime/device/grid.h"
#include "runtime/device/trace.h"

namespace odec {

std::span<const EmbeddedFile> batch_code_files();

LoadedKernel DeviceContext::program_kernel(const Program& program, const std::shared_ptr<void>& module,
                                           std::string_view name) const {
  KernelShape shape{.history_record_bytes = program.manifest.history_record_bytes, .persistent = true};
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

void DeviceContext::load(const Program& program, GetLater get_later, const Options& options) {
  block_size_ = options.block_size;
  resident_warps_ = options.resident_warps;
  const std::shared_ptr<void> module = device_->load(program.code);
  get_later_ = std::move(get_later);
  passes_.clear();
  for (const abi::Pass& pass : program.manifest.passes) {
    passes_.push_back({pass});
    if (pass.program.empty()) passes_.back().loaded = program_kernel(program, module, pass.kernel);
  }
}

void DeviceContext::load_batch_module(std::string_view module,
                                      std::initializer_list<std::string_view> kernels) {
  if (batch_kernels_.contains(*kernels.begin())) return;
  const std::string file = fmt::format("{}.{}", module, device_->gpu ? "ptx" : device_->architecture);
  const auto loaded =
      device_->load(std::string(std::ranges::find(batch_code_files(), file, &EmbeddedFile::name)->content));
  std::map<std::string_view, LoadedKernel> found;
  for (const std::string_view name : kernels)
    found[name] =
        device_->kernel(loaded, name,
                        {.lanes = device_->gpu ? warp : abi::batch_cpu_lanes,
                         .values_per_item = name.starts_with("odec_tally") ? abi::tally::runs_per_lane : 1});
  batch_kernels_.merge(found);
}

void DeviceContext::prepare(const Job& job, int workers) {
  const Options& options = job.options;
  if (!job.batch.varied.empty())
    load_batch_module("sweep", {"odec_linspace", "odec_geomspace", "odec_lookup"});
  if (!options.sample.empty()) load_batch_module("sample", {"odec_sample"});
  if (!options.reduce.empty() || options.keep_best)
    load_batch_module(
        "reduce", {"odec_tally_f32", "odec_tally_f64", "odec_select_f32", "odec_select_f64", "odec_gather"});
  if (std::exchange(borrowed_stream_, options.stream) != options.stream) streams_.clear();
  while (std::ssize(streams_) < workers) streams_.push_back(device_->make_stream(options.stream));
  shared_.clear();
  // Work that is queued there may write this job's inputs, or read a dropped result whose memory it gets.
  has_lent_memory_ = has_lent_memory_ || job.batch.gpu;
  for (const auto& stream : streams_) {
    stream->reset_clock();
    if (has_lent_memory_ && !options.stream) stream->follow_default_stream();
  }
}

abi::Address DeviceContext::share(std::span<const std::byte> bytes) {
  if (!device_->gpu) return address_of(bytes.data());
  Allocation& block = shared_[bytes.data()];
  if (!block) {
    block = device_->allocate(std::ssize(bytes));
    streams_[0]->copy({block.get(), bytes.data(), std::ssize(bytes)});
    while (!streams_[0]->wait(std::chrono::seconds(1))) continue;
  }
  return address_of(block.get());
}

LoadedKernel DeviceContext::pass_kernel(std::size_t pass) {
  LoadedPass& wanted = passes_[pass];
  const std::lock_guard lock(passes_mutex_);
  if (!wanted.loaded) {
    const TraceRange range("compile");
    const auto start = WallClock::now();
    const Program program = get_later_(wanted, wanted.is_long);
    wanted.loaded = program_kernel(program, device_->load(program.code), wanted.kernel);
    compile_ms_ += milliseconds(WallClock::now() - start);
  }
  wanted.loaded->may_give_up = wanted.kernel == abi::solve_kernel && !wanted.is_long;
  return *wanted.loaded;
}

void DeviceContext::note_long(std::size_t pass) {
  LoadedPass& slow = passes_[pass];
  const std::lock_guard lock(passes_mutex_);
  if (std::exchange(slow.is_long, true)) return;
  slow.replaced = std::exchange(slow.loaded, std::nullopt).value().module;
}

double DeviceContext::kernel_ms() const {
  double longest = 0;
  for (const auto& first : streams_)
    for (const auto& last : streams_) longest = std::max(longest, last->milliseconds_since(*first));
  return longest;
}

std::int64_t DeviceContext::local_memory_bytes() const {
  std::int64_t per_thread = 0;
  for (const LoadedPass& pass : passes_)
    if (pass.loaded) per_thread = std::max<std::int64_t>(per_thread, pass.loaded->local_bytes);
  return per_thread * warp * device_->most_warps * device_->multiprocessors;
}

bool DeviceContext::holds_back_warps() const {
  return std::ranges::any_of(passes_, [](const LoadedPass& pass) {
    return pass.kernel == abi::solve_kernel && pass.loaded &&
           pass.loaded->resident_groups < pass.loaded->most_groups;
  });
}

void DeviceContext::describe(const Job& job, bool fills_device, Profile& profile) const {
  const Roofline& peak = device_->peak;
  profile.peak_operations += job.solved.final.type == Type::f32 ? peak.f32_operations : peak.f64_operations;
  profile.peak_bytes += peak.bytes;
  if (!device_->gpu || !profile.kernels.empty()) return;
  const auto add = [&](const std::string& method, const LoadedKernel& kernel) {
    profile.kernels.push_back(
        {method, kernel.registers, kernel.local_bytes + kernel.workspace_bytes / kernel.lanes,
         (fills_device ? kernel.most_groups : kernel.resident_groups) / device_->multiprocessors,
         device_->most_warps});
  };
  for (const LoadedPass& pass : passes_)
    if (pass.kernel == abi::solve_kernel && pass.loaded) add(pass.method, *pass.loaded);
}

}  // namespace odec
