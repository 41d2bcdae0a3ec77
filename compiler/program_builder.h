#pragma once

#include <deque>
#include <future>

#include "compiler/codegen/codegen.h"
#include "compiler/integrate/cost_model.h"
#include "compiler/plan.h"
#include "compiler/program_folder.h"
#include "runtime/abi/manifest.h"

namespace odec {

// Turns one pass into a program: records its kernels, and generates their code for each target. The arguments
// must outlive it.
class ProgramBuilder {
 public:
  ProgramBuilder(const CompilePlan& plan, const PassPlan& pass, const CompileOptions& options);

  const abi::Manifest& manifest() const { return manifest_; }

  // Records the kernels, and returns while a thread for each target generates their code.
  void start();
  // Waits for that code, and adds it and the manifest.
  void finish(ProgramFiles& files, const std::filesystem::path& subfolder);

  // The text of `kernel` or of a later one of `dump_stages`.
  std::string dump(std::string_view stage);

 private:
  bool is_interpreted() const;
  std::span<const kernel::Kernel> kernels_for(integrate::Processor processor);
  codegen::GpuOptions gpu_options(codegen::OutputFormat format) const;
  codegen::CpuOptions cpu_options(codegen::OutputFormat format) const;

  const CompilePlan& plan_;
  const PassPlan& pass_;
  const CompileOptions& options_;
  abi::Manifest manifest_;
  struct Recorded {
    kernel::Layout layout;
    std::vector<kernel::Kernel> kernels;
  };
  std::deque<Recorded> recorded_;  // targets with the same layout share one
  std::future<codegen::MachineCode> gpu_;
  std::optional<codegen::MachineCode> bytecode_;
  std::future<codegen::MachineCode> cpu_;
};

}  // namespace odec
