#include "compiler/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "compiler/support/errors.h"

namespace odec {
namespace {

// By the one conversion in the standard library that is not deprecated.
std::string to_utf8(const auto& text, std::string_view origin) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  throw UserError(fmt::format("{} is not valid UTF-{}; save it as UTF-8", origin, 8 * sizeof text[0]));
}

std::optional<double> parse_plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space)))
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space)))
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  return text;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  int depth = 0;
  char quote = 0;
  std::size_t begin = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '`' || c == '"') {
      quote = c;
    } else if (c == ',' && depth == 0) {
      parts.emplace_back(trimmed(text.substr(begin, i - begin)));
      begin = i + 1;
    } else {
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    }
  }
  parts.emplace_back(trimmed(text.substr(begin)));
  return parts;
}

std::optional<double> parse_number(std::string_view text) {
  if (const auto plain = parse_plain_number(text)) return plain;
  text = trimmed(text);
  std::string spelt = replaced(lower_case(text.starts_with('+') ? text.substr(1) : text), "\u2212", "-");
  std::ranges::replace(spelt, 'd', 'e');
  return parse_plain_number(spelt);
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  return result.append(text);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return lower;
}

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string from_utf16(std::string_view bytes, std::string_view origin) {
  const bool is_big_endian = bytes.front() == '\xfe';
  std::u16string units;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2)
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[i + !is_big_endian]) << 8 |
                                   static_cast<unsigned char>(bytes[i + is_big_endian]));
  return to_utf8(units, origin);
}

std::string from_utf32(std::u32string_view text, std::string_view origin) { return to_utf8(text, origin); }

}  // namespace odec
