#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

namespace odec {

// What results call a sensitivity: "d(x)/d(k)", or "d(x)/d(y(0))" by a state's initial value.
inline std::string derivative_label(std::string_view of, std::string_view by, bool by_initial_value) {
  return fmt::format("d({})/d({}{})", of, by, by_initial_value ? "(0)" : "");
}

// What results call the factor on one of the scaled names: "scale(k)", and "scale2(k)" for a second on `k`.
inline std::string factor_label(std::span<const std::string> scaled, size_t which) {
  const auto earlier = std::ranges::count(scaled.first(which), scaled[which]);
  return fmt::format("scale{}({})", earlier == 0 ? "" : std::to_string(earlier + 1), scaled[which]);
}

// The name in such a label, or nothing for any other.
inline std::string scaled_by(std::string_view label) {
  const size_t open = label.find_first_not_of("0123456789", std::string_view("scale").size());
  const bool is_factor =
      label.starts_with("scale") && label.ends_with(')') && label[open] == '(' && label.substr(open) != "(0)";
  return is_factor ? std::string(label.substr(open + 1, label.size() - open - 2)) : "";
}

inline std::string describe_shape(std::span<const std::int64_t> extents) {
  return extents.empty() ? "a single value" : fmt::format("an array of {}", fmt::join(extents, " by "));
}

}  // namespace odec
