#include "compiler/codegen/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/raw_ostream.h>

#include <system_error>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"

LLD_HAS_DRIVER(elf)

namespace odec::codegen {
namespace {

std::string temporary_file(const char* extension) {
  llvm::SmallString<128> path;
  if (const std::error_code error = llvm::sys::fs::createTemporaryFile("odec", extension, path))
    throw std::system_error(error, "cannot make a temporary file");
  return std::string(path);
}

}  // namespace

std::string link_shared_library(std::string_view object) {
  const std::string input = temporary_file("o"), output = temporary_file("so");
  const llvm::FileRemover input_remover(input), output_remover(output);
  write_file(input, object);

  std::string problem;
  llvm::raw_string_ostream report(problem);
  const lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "--threads=1", input.c_str(), "-o", output.c_str()}, report, report,
                   {{lld::Gnu, &lld::elf::link}});
  ensure(result.retCode == 0, problem);
  return read_file(output, UINT64_MAX);
}

}  // namespace odec::codegen
