#include "compiler/program_folder.h"

#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "runtime/abi/manifest.h"

namespace odec {
namespace {

bool holds_program(const std::filesystem::path& folder) {
  const std::filesystem::path manifest = folder / "manifest.json";
  return exists(manifest) && abi::is_manifest(read_file(manifest, abi::program_file_limit));
}

}  // namespace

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
