#include "compiler/support/errors.h"

#include <fmt/format.h>

namespace odec {

void internal_error(std::string_view what, std::source_location where) {
  const std::string_view path = where.file_name();
  throw std::logic_error(
      fmt::format("internal error at {}:{}: {}", path.substr(path.rfind('/') + 1), where.line(), what));
}

}  // namespace odec
