#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

#include "runtime/include/odec/errors.h"

namespace odec {

// Reports a bug in odec by throwing std::logic_error.
[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

// Checks an invariant, in every build.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

}  // namespace odec
