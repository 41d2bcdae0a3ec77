#include "compiler/program_builder.h"

#include <algorithm>

#include "compiler/codegen/bytecode.h"
#include "compiler/describe.h"
#include "compiler/integrate/kernels.h"
#include "compiler/integrate/reverse/reverse_kernel.h"
#include "runtime/platform/instruction_sets.h"

namespace odec {
namespace {

using codegen::OutputFormat;
using integrate::Processor;

// Warps are independent, so small blocks waste the fewest registers.
constexpr int block_size = 64;
// For a thread's only lane, and for one of its up to 32.
constexpr size_t long_tape_of_thread = 64 << 20, long_tape_of_lane = 2 << 20;

}  // namespace

ProgramBuilder::ProgramBuilder(const CompilePlan& plan, const PassPlan& pass, const CompileOptions& options)
    : plan_(plan), pass_(pass), options_(options), manifest_(describe(plan, pass, options)) {}

// Only where more can be compiled on demand, as it must be if the job turns out long.
bool ProgramBuilder::is_interpreted() const { return pass_.config.is_brief && options_.defers_later_passes; }

std::span<const kernel::Kernel> ProgramBuilder::kernels_for(Processor processor) {
  integrate::KernelConfig config = pass_.config;
  config.layout = choose_layout(config.method, plan_.problem_of(pass_), config.real, processor,
                                !options_.has_plain_layout);
  if (is_interpreted() && processor == Processor::cpu) config.layout = config.layout.compact();
  const bool goes_back = plan_.problem_of(pass_).adjoint && config.leg.role != integrate::Leg::Role::warmup;
  if (goes_back && options_.has_long_tape && processor == Processor::cpu)
    config.layout.tape_bytes = cpu_options({}).vectors == 0 ? long_tape_of_thread : long_tape_of_lane;
  for (const auto& [layout, kernels] : recorded_)
    if (layout == config.layout) return kernels;
  std::vector<kernel::Kernel>& kernels = recorded_.emplace_back(config.layout).kernels;
  kernels.push_back((goes_back ? integrate::record_reverse_kernel : integrate::record_solve_kernel)(
      plan_.problem_of(pass_), config));
  if (manifest_.passes.front().kernel == abi::schedule_kernel)
    kernels.push_back(integrate::record_schedule_kernel(plan_.problem_of(pass_), config));
  return kernels;
}

codegen::GpuOptions ProgramBuilder::gpu_options(OutputFormat format) const {
  return {options_.arch, options_.max_registers, !options_.has_plain_layout, format};
}

codegen::CpuOptions ProgramBuilder::cpu_options(OutputFormat format) const {
  const integrate::KernelConfig& config = pass_.config;
  // A second vector fills the gaps in a short step, and nearly doubles the time of compiling. That is not
  // worth it for a pass that takes only some runs.
  const derive::Problem& problem = plan_.problem_of(pass_);
  const int vectors = takes_one_lane(config.method, problem, options_.expectations) ? 0
                      : !config.takes && is_latency_bound(config.method, problem)   ? 2
                                                                                    : 1;
  return {options_.isa.empty() ? std::string(platform::host_instruction_set().name) : options_.isa,
          config.real, vectors, format};
}

void ProgramBuilder::start() {
  // The CPU's code takes longer to generate, so it starts first.
  if (std::ranges::contains(options_.targets, "cpu")) {
    const std::span<const kernel::Kernel> kernels = kernels_for(Processor::cpu);
    const codegen::CpuOptions cpu = cpu_options(OutputFormat::loadable);
    if (is_interpreted()) bytecode_ = codegen::compile_to_bytecode(kernels, cpu.isa);
    manifest_.cpu = {manifest_.name + (bytecode_ ? ".bytecode" : ".so"), cpu.isa};
    if (!bytecode_) cpu_ = std::async(std::launch::async, codegen::compile_for_cpu, kernels, cpu);
  }
  if (std::ranges::contains(options_.targets, "gpu")) {
    manifest_.gpu = {manifest_.name + ".ptx", options_.arch, block_size};
    gpu_ = std::async(std::launch::async, codegen::compile_for_gpu, kernels_for(Processor::gpu),
                      gpu_options(OutputFormat::loadable));
  }
}

void ProgramBuilder::finish(ProgramFiles& files, const std::filesystem::path& subfolder) {
  const auto add = [&](auto& description, codegen::MachineCode code) {
    description.lanes = code.lanes;
    description.workspace_bytes = code.workspace_bytes;
    files[subfolder / description.file] = std::move(code.bytes);
  };
  if (manifest_.gpu) add(*manifest_.gpu, gpu_.get());
  if (manifest_.cpu) add(*manifest_.cpu, bytecode_ ? *std::move(bytecode_) : cpu_.get());
  files[subfolder / "manifest.json"] = to_json(manifest_);
}

std::string ProgramBuilder::dump(std::string_view stage) {
  if (stage == "kernel") return print(kernels_for(Processor::cpu).front());
  const OutputFormat format = stage.ends_with("llvm") ? OutputFormat::llvm_ir : OutputFormat::assembly;
  if (stage == "gpu-llvm" || stage == "ptx")
    return compile_for_gpu(kernels_for(Processor::gpu), gpu_options(format)).bytes;
  return compile_for_cpu(kernels_for(Processor::cpu), cpu_options(format)).bytes;
}

}  // namespace odec
