// Run during the build: writes each module of batch kernels for every target into a folder.
#include <fmt/format.h>

#include "compiler/batch/kernels.h"
#include "compiler/codegen/codegen.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/abi/batch.h"
#include "runtime/platform/instruction_sets.h"

namespace odec::batch {
namespace {

void write_module(const std::filesystem::path& folder, std::string_view name,
                  const std::vector<kernel::Kernel>& kernels) {
  const auto write = [&](std::string_view target, const codegen::MachineCode& code, int lanes) {
    ensure(code.lanes == lanes && code.workspace_bytes == 0, "a batch kernel does not fit its launch");
    write_file(folder / fmt::format("{}.{}", name, target), code.bytes);
  };
  write("ptx", codegen::compile_for_gpu(kernels, {}), 32);
  for (const platform::InstructionSet& isa : platform::instruction_sets) {
    const int doubles_in_a_vector = isa.vector_bits / 64;
    const codegen::CpuOptions options{.isa = std::string(isa.name),
                                      .vectors = abi::batch_cpu_lanes / doubles_in_a_vector};
    write(isa.name, codegen::compile_for_cpu(kernels, options), abi::batch_cpu_lanes);
  }
}

}  // namespace
}  // namespace odec::batch

int main(int argc, char** argv) {
  using namespace odec::batch;
  odec::ensure(argc == 2, "the generator takes the output folder");
  std::filesystem::create_directories(argv[1]);
  write_module(argv[1], "sweep", sweep_kernels());
  write_module(argv[1], "sample", sample_kernels());
  write_module(argv[1], "reduce", reduce_kernels());
}
