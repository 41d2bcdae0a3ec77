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

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space)))
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space)))
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  return text;
}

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
      parts.emplace_back(trim(text.substr(begin, i - begin)));
      begin = i + 1;
    } else {
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    }
  }
  parts.emplace_back(trim(text.substr(begin)));
  return parts;
}

}  // namespace odec
