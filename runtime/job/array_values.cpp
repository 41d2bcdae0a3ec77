#include "runtime/job/array_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/labels.h"
#include "compiler/support/text.h"
#include "runtime/abi/matrices.h"
#include "runtime/options/message.h"

namespace odec {

void check_shape(std::string_view origin, std::span<const std::int64_t> given, std::string_view name,
                 std::span<const std::int64_t> wanted) {
  const auto squeezed = [](std::span<const std::int64_t> shape) {
    std::vector<std::int64_t> extents(shape.begin(), shape.end());
    std::erase(extents, 1);
    return extents;
  };
  if (squeezed(given) != squeezed(wanted))
    throw UserError(fmt::format("{} holds {}, but `{}` is {}", origin, describe_shape(given), name,
                                describe_shape(wanted)));
}

const abi::MatrixParameter* find_matrix(const abi::Manifest& manifest, std::string_view typed) {
  const auto found =
      std::ranges::find(manifest.matrices, replaced(typed, "`", ""), &abi::MatrixParameter::name);
  return found == manifest.matrices.end() ? nullptr : &*found;
}

std::string replace_matrices(const Program& program, std::span<const Assignment> matrices) {
  std::string buffer = matrices.empty() ? "" : program.matrices;
  for (const Assignment& set : matrices) {
    const abi::MatrixParameter& matrix = *find_matrix(program.manifest, set.name);
    const std::vector<double> filled(set.array ? 0 : matrix.rows * matrix.columns, set.value);
    const std::vector<double>& entries = set.array ? set.array->values : filled;
    if (!std::ranges::all_of(entries, [](double entry) { return std::isfinite(entry); }))
      throw option_error("--set: all entries of the matrix `{}` must be finite", matrix.name);
    abi::store_matrix(buffer, program.manifest.precision, matrix.offset, entries, matrix.columns);
  }
  return buffer;
}

}  // namespace odec
