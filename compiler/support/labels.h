#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace odec {

// What results call a sensitivity: "d(x)/d(k)", or "d(x)/d(y(0))" by a state's initial value.
inline std::string derivative_label(std::string_view of, std::string_view by, bool by_initial_value) {
  return fmt::format("d({})/d({}{})", of, by, by_initial_value ? "(0)" : "");
}

}  // namespace odec
