#include "runtime/tables/headings.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "compiler/support/text.h"

namespace odec {
namespace {

// In lower case. Bytes outside ASCII count as letters.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char c : lower_case(text))
    if (c >= 0x80 || std::isalpha(c) != 0)
      words.back() += static_cast<char>(c);
    else if (!words.back().empty())
      words.emplace_back();
  if (words.back().empty()) words.pop_back();
  return words;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> list) {
  return std::ranges::contains(list, word);
}

bool names_a_span_of_time(std::string_view word) {
  if (word.size() > 2 && word.ends_with('s')) word.remove_suffix(1);
  return is_among(word,
                  {"ms", "sec", "second", "min", "minute", "hr", "hour", "day", "week", "month", "year"});
}

}  // namespace

std::string_view without_unit(std::string_view heading) {
  if (!heading.ends_with(')') && !heading.ends_with(']')) return heading;
  int depth = 0;
  for (std::size_t open = heading.size(); open-- > 1;) {
    const char c = heading[open];
    depth += (c == ')' || c == ']') - (c == '(' || c == '[');
    if (depth > 0) continue;
    const std::string_view inside = heading.substr(open + 1, heading.size() - open - 2);
    const bool is_index =
        inside != "-" && inside.find_first_not_of("0123456789,.- ") == std::string_view::npos;
    return is_index ? heading : trimmed(heading.substr(0, open));
  }
  return heading;
}

std::string name_for_heading(std::string_view heading, std::span<const std::string> names) {
  for (const std::string_view text : {heading, without_unit(heading)}) {
    if (std::ranges::contains(names, text)) return std::string(text);
    const std::string lower = lower_case(text);
    const auto same = [&](const std::string& name) { return lower_case(name) == lower; };
    if (std::ranges::count_if(names, same) == 1) return *std::ranges::find_if(names, same);
    if (lower == "time" && std::ranges::contains(names, "t")) return "t";
  }
  return "";
}

int time_likeness(std::string_view heading) {
  const std::string_view name = without_unit(heading);
  const std::vector<std::string> words = words_of(name), unit = words_of(heading.substr(name.size()));
  const auto says_time = [](std::string_view word) {
    return is_among(word, {"time", "times", "zeit", "temps", "tiempo"});
  };
  if (name == "t" || (words.size() == 1 && says_time(words[0]))) return 4;
  if (std::ranges::any_of(words, says_time)) return 3;
  const bool has_unit_of_time = unit.size() == 1 &&
                                heading.find_first_of("/^-", name.size()) == std::string_view::npos &&
                                (names_a_span_of_time(unit[0]) || is_among(unit[0], {"s", "h", "d"}));
  if (has_unit_of_time || (words.size() == 1 && names_a_span_of_time(words[0]))) return 2;
  // `T` may as well be a temperature.
  return !words.empty() && words[0] == "t" ? 1 : 0;
}

}  // namespace odec
