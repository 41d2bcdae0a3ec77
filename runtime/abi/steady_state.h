// How a warm-up or a duration is spelt that lasts until a steady state. Programs have it compiled in.
#pragma once

#include <optional>
#include <string_view>

namespace odec::abi {

inline constexpr std::string_view until_rest = "inf";

// The "(P)" of "periodic(P)".
inline std::optional<std::string_view> period_of(std::string_view time) {
  constexpr std::string_view word = "periodic";
  const std::size_t bracket = time.find_first_not_of(' ', word.size());
  if (!time.starts_with(word) || bracket == std::string_view::npos || time[bracket] != '(' ||
      !time.ends_with(')'))
    return std::nullopt;
  return time.substr(bracket);
}

inline bool is_until_steady(std::string_view time) { return time == until_rest || period_of(time); }

}  // namespace odec::abi
