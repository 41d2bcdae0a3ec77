#include "compiler/codegen/backend.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "compiler/codegen/emitter.h"
#include "compiler/support/errors.h"

namespace odec::codegen {
namespace {

void set_options() {
  // MachineSink drags arithmetic past the branches of inlined library functions, which multiplies spills.
  // The others save a fifth of the compile time, and cost at most a tenth of the run time.
  const char* const options[] = {"odec",
                                 "-disable-machine-sink",
                                 "-disable-machine-cse",
                                 "-disable-machine-licm",
                                 "-disable-postra-machine-licm",
                                 "-disable-cgp",
                                 "-grow-region-complexity-budget=1"};
  llvm::cl::ResetAllOptionOccurrences();
  llvm::cl::ParseCommandLineOptions(std::size(options), options);
}

// Guards LLVM's options, which are global.
std::shared_mutex& llvm_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

void initialise_llvm() {
  // Only AArch64, NVPTX and X86 are linked in; see CMakeLists.txt.
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  set_options();
}

}  // namespace

void with_exclusive_llvm(const std::function<void()>& work) {
  const std::scoped_lock lock(llvm_mutex());
  work();
  set_options();
}

Backend::Backend(const std::string& triple, const std::string& processor, const std::string& features)
    : lock_(llvm_mutex()), module_("odec", context_) {
  static std::once_flag initialised;
  std::call_once(initialised, initialise_llvm);

  std::string problem;
  const llvm::Target* const target = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), problem);
  ensure(target != nullptr, problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  machine_.reset(target->createTargetMachine(llvm::Triple(triple), processor, features, options,
                                             llvm::Reloc::PIC_, std::nullopt, llvm::CodeGenOptLevel::Less));
  context_.setDiscardValueNames(true);
  module_.setTargetTriple(machine_->getTargetTriple());
  module_.setDataLayout(machine_->createDataLayout());
}

Backend::~Backend() = default;

void Backend::emit(std::span<const kernel::Kernel> kernels, const Target& target) {
  code_.lanes = target.lanes();
  for (const kernel::Kernel& kernel : kernels)
    code_.workspace_bytes = std::max(code_.workspace_bytes, emit_kernel(module_, kernel, target));
  std::string problem;
  llvm::raw_string_ostream report(problem);
  if (llvm::verifyModule(module_, &report)) internal_error(problem);
}

void Backend::optimise(const char* passes) {
  // Through the C interface, whose header takes a tenth of the time to compile.
  const std::unique_ptr<LLVMOpaquePassBuilderOptions, void (*)(LLVMPassBuilderOptionsRef)> options(
      LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  auto* const machine = reinterpret_cast<LLVMTargetMachineRef>(machine_.get());
  if (LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module_), passes, machine, options.get()))
    internal_error(LLVMGetErrorMessage(error));
}

MachineCode Backend::finish(OutputFormat format) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  if (format == OutputFormat::llvm_ir) {
    module_.print(out, nullptr);
  } else {
    using llvm::CodeGenFileType;
    const auto type =
        format == OutputFormat::assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    llvm::legacy::PassManager passes;
    ensure(!machine_->addPassesToEmitFile(passes, out, nullptr, type), "LLVM cannot write this kind of file");
    passes.run(module_);
  }
  code_.bytes = bytes.str();
  return code_;
}

}  // namespace odec::codegen
