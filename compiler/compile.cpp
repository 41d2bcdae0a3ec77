// The pipeline: model → problem and method (job.cpp) → kernels → code for each target → files.
#include "compiler/compile.h"

#include <algorithm>
#include <future>

#include "compiler/codegen/codegen.h"
#include "compiler/integrate/cost_model.h"
#include "compiler/integrate/kernels.h"
#include "compiler/job.h"
#include "compiler/stub.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"

namespace odec {
namespace {

using codegen::OutputFormat;
using Kernels = std::vector<kernel::Kernel>;

// Warps are independent, so small blocks waste the fewest registers.
constexpr int block_size = 64;

Kernels record_kernels(const Job& job, integrate::KernelConfig program, const abi::Manifest& manifest,
                       integrate::Processor processor) {
  program.layout = choose_layout(program.method, job.problem, processor);
  Kernels kernels;
  kernels.push_back(integrate::record_solve_kernel(job.problem, program));
  if (manifest.per_run_schedule()) kernels.push_back(integrate::record_schedule_kernel(job.problem, program));
  return kernels;
}

codegen::GpuOptions gpu_options(const CompileOptions& options, OutputFormat form) {
  return {options.arch, options.max_registers, form};
}

codegen::CpuOptions cpu_options(const Job& job, const integrate::KernelConfig& program,
                                const CompileOptions& options, OutputFormat form) {
  // A second vector fills the gaps in a short step, and nearly doubles the time of compiling. That is not
  // worth it for a fallback.
  const int vectors = &program == &job.main && is_latency_bound(program.method, job.problem) ? 2 : 1;
  return {options.isa.empty() ? codegen::host_isa() : options.isa, program.real, vectors, form};
}

// One program of a folder, while its targets are being generated side by side.
class Program {
 public:
  Program(const Job& job, const integrate::KernelConfig& program, const CompileOptions& options)
      : manifest_(describe(job, program, options)) {
    const auto kernels = [&](integrate::Processor in_teams) {
      Kernels& recorded = kernels_[choose_layout(program.method, job.problem, in_teams) != kernel::Layout()];
      if (recorded.empty()) recorded = record_kernels(job, program, manifest_, in_teams);
      return std::span(recorded);
    };
    // The CPU's code takes longer to generate, so it starts first.
    if (std::ranges::count(options.targets, "cpu") > 0) {
      const codegen::CpuOptions cpu = cpu_options(job, program, options, OutputFormat::loadable);
      manifest_.cpu = {manifest_.name + ".so", cpu.isa};
      cpu_ =
          std::async(std::launch::async, codegen::compile_for_cpu, kernels(integrate::Processor::cpu), cpu);
    }
    if (std::ranges::count(options.targets, "gpu") > 0) {
      manifest_.gpu = {manifest_.name + ".ptx", options.arch, block_size};
      gpu_ = std::async(std::launch::async, codegen::compile_for_gpu, kernels(integrate::Processor::gpu),
                        gpu_options(options, OutputFormat::loadable));
    }
  }

  const abi::Manifest& manifest() const { return manifest_; }

  void add_files(ProgramFiles& files, const std::filesystem::path& subfolder) {
    if (manifest_.gpu) {
      codegen::MachineCode code = gpu_.get();
      manifest_.gpu->lanes = code.lanes;
      manifest_.gpu->workspace_bytes = code.workspace_bytes;
      files[subfolder / manifest_.gpu->file] = std::move(code.bytes);
    }
    if (manifest_.cpu) {
      codegen::MachineCode code = cpu_.get();
      manifest_.cpu->lanes = code.lanes;
      manifest_.cpu->workspace_bytes = code.workspace_bytes;
      files[subfolder / manifest_.cpu->file] = std::move(code.bytes);
    }
    files[subfolder / "manifest.json"] = to_json(manifest_);
  }

 private:
  abi::Manifest manifest_;
  std::array<Kernels, 2> kernels_;  // for single threads, and for teams
  std::future<codegen::MachineCode> gpu_;
  std::future<codegen::MachineCode> cpu_;
};

bool holds_program(const std::filesystem::path& folder) {
  const std::filesystem::path manifest = folder / "manifest.json";
  return exists(manifest) && abi::is_manifest(read_file(manifest, abi::program_file_limit));
}

}  // namespace

ProgramFiles compile(const CompileOptions& options, Stopwatch& stopwatch) {
  const Job job = plan_job(options, stopwatch);
  Program main(job, job.main, options);
  std::optional<Program> fallback;
  if (job.fallback && !options.defers_fallback) fallback.emplace(job, *job.fallback, options);
  stopwatch.finish("record the kernels");

  ProgramFiles files;
  main.add_files(files, "");
  if (fallback) fallback->add_files(files, "fallback");
  files[job.model.name + ".h"] = host_stub(main.manifest());
  stopwatch.finish("generate code");
  return files;
}

std::string dump(const CompileOptions& options, std::string_view stage) {
  Stopwatch unused;
  const Job job = plan_job(options, unused);
  const abi::Manifest manifest = describe(job, job.main, options);
  if (stage == "manifest") return to_json(manifest);
  if (stage == "problem") return print(job.problem);
  const bool is_for_gpu = stage == "gpu-llvm" || stage == "ptx";
  const Kernels kernels = record_kernels(job, job.main, manifest,
                                         is_for_gpu ? integrate::Processor::gpu : integrate::Processor::cpu);
  if (stage == "kernel") return print(kernels.front());
  const OutputFormat form = stage.ends_with("llvm") ? OutputFormat::llvm_ir : OutputFormat::assembly;
  if (is_for_gpu) return compile_for_gpu(kernels, gpu_options(options, form)).bytes;
  return compile_for_cpu(kernels, cpu_options(job, job.main, options, form)).bytes;
}

void write_program(const std::filesystem::path& folder, const ProgramFiles& files) {
  namespace fs = std::filesystem;
  if (fs::exists(folder) && !(fs::is_directory(folder) && (fs::is_empty(folder) || holds_program(folder))))
    throw UserError(folder.string() + " exists and is not a program folder; name another with -o");
  for (const auto& [name, content] : files) {
    fs::create_directories((folder / name).parent_path());
    // A program that is running keeps the file that it has mapped.
    fs::remove(folder / name);
    write_file(folder / name, content);
  }
}

}  // namespace odec
