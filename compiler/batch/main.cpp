// Run during the build: writes each module of batch kernels for every target into a folder.
#include <fmt/format.h>

#include "compiler/batch/kernels.h"
#include "compiler/codegen/codegen.h"
#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/abi/batch.h"

namespace odec::batch {
namespace {

void write_module(const std::filesystem::path& folder, std::string_view name,
                  const std::vector<kernel::Kernel>& kernels) {
  const auto write = [&](std::string_view target, const codegen::MachineCode& code, int lanes) {
    ensure(code.lanes == lanes && code.workspace_bytes == 0, "a batch kernel does not fit its launch");
    write_file(folder / fmt::format("{}.{}", name, target), code.bytes);
  };
  write("ptx", codegen::compile_for_gpu(kernels, {}), 32);
  for (const auto& [isa, doubles] : {std::pair{"avx512", 8}, {"avx2", 4}, {"sse2", 2}})
    write(isa, codegen::compile_for_cpu(kernels, {.isa = isa, .vectors = abi::batch_cpu_lanes / doubles}),
          abi::batch_cpu_lanes);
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
