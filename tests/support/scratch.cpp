#include "tests/support/scratch.h"

#include <cstdlib>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"

namespace odec::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "odec-test-XXXXXX";
  ensure(mkdtemp(pattern.data()) != nullptr, "cannot make a temporary folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(const std::filesystem::path& name, std::string_view content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  write_file(path_ / name, content);
  return path_ / name;
}

}  // namespace odec::test
