// Calls the odec executable.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/errors.h"
#include "odec/options.h"
#include "runtime/program/cache.h"

namespace odec {

class Compiler {
 public:
  explicit Compiler(const Options& options);

  // Returns the standard output. Throws CompileError with the diagnostics.
  std::string run(const std::vector<std::string>& arguments, std::string_view input = {}) const;

  // The value of a constant expression such as 2*pi; nothing if the text is none.
  std::optional<double> evaluate(std::string_view expression, const Cache& cache) const;

  // Changes whenever the executable does.
  std::string identity() const;

 private:
  std::filesystem::path path() const;

  std::filesystem::path executable_;
  std::function<void()> meanwhile_;
};

}  // namespace odec
