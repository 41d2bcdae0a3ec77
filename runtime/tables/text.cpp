#include "runtime/tables/text.h"

#include <algorithm>
#include <charconv>

namespace odec {
namespace {

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return lower;
}

std::optional<double> parse_number(std::string_view text) {
  if (const auto plain = parse_plain(text)) return plain;
  constexpr std::string_view minus = "\u2212";
  std::string spelt = lower_case(text.starts_with('+') ? text.substr(1) : text);
  std::ranges::replace(spelt, 'd', 'e');
  for (std::size_t at = 0; (at = spelt.find(minus, at)) != std::string::npos;)
    spelt.replace(at, minus.size(), "-");
  return parse_plain(spelt);
}

}  // namespace odec
