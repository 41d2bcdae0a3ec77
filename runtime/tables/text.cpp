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

std::optional<double> parse_number(std::string_view text) {
  if (const auto plain = parse_plain(text)) return plain;
  std::string spelt = replaced(lower_case(text.starts_with('+') ? text.substr(1) : text), "\u2212", "-");
  std::ranges::replace(spelt, 'd', 'e');
  return parse_plain(spelt);
}

}  // namespace odec
