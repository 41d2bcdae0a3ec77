#include "runtime/tables/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "compiler/support/errors.h"

namespace odec {
namespace {

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// By the one conversion in the standard library that is not deprecated.
std::string converted(auto text, std::string_view origin) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  throw UserError(fmt::format("{} is not valid UTF-{}", origin, 8 * sizeof text[0]));
}

}  // namespace

std::string to_utf8(std::u16string_view text, std::string_view origin) { return converted(text, origin); }
std::string to_utf8(std::u32string_view text, std::string_view origin) { return converted(text, origin); }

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
