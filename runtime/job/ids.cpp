#include "runtime/job/ids.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "compiler/support/errors.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

constexpr std::string_view slight_differences = "case, blanks, punctuation, zeros or Unicode form";

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

// Nothing if it is not UTF-8.
std::optional<std::u32string> code_points(const std::string& text) try {
  return is_ascii(text) ? std::u32string(text.begin(), text.end()) : std::filesystem::path(text).u32string();
} catch (const std::filesystem::filesystem_error&) {
  return std::nullopt;
}

bool is_within(char32_t c, char32_t first, char32_t last) { return c >= first && c <= last; }
bool is_digit(char32_t c) { return is_within(c, '0', '9'); }
bool is_combining_mark(char32_t c) { return is_within(c, 0x300, 0x36f) || is_within(c, 0x3099, 0x309a); }
bool is_dash(char32_t c) { return c == '-' || is_within(c, 0x2010, 0x2015) || c == 0x2212; }

// Blanks, visible or not, and punctuation that only parts words.
bool is_filler(char32_t c) {
  return std::u32string_view(U" \t_.,'`\"\u00a0\u00ad\u2060\u3000\ufeff").contains(c) || is_dash(c) ||
         is_within(c, 0x2000, 0x202f);
}

// In lower case for Latin-1, Greek and Cyrillic, and narrow for full-width forms.
char32_t folded(char32_t c) {
  if (is_within(c, 0xff01, 0xff5e)) c -= 0xff01 - '!';
  const bool is_capital = is_within(c, 'A', 'Z') || is_within(c, 0xc0, 0xde) || is_within(c, 0x391, 0x3a9) ||
                          is_within(c, 0x410, 0x42f);
  return is_capital ? c + ('a' - 'A') : c;
}

// What the spellings of one id have in common. 1-11 is not 11-1, and CD4- is not CD4.
std::u32string skeleton_of(const std::string& id) {
  if (const auto number = parse_number(id); number && std::abs(*number) < 0x1p53 &&
                                            *number == std::floor(*number) &&
                                            id.find_first_of("eEdD") == std::string::npos)
    return *code_points(fmt::to_string(static_cast<std::int64_t>(*number)));
  const std::u32string text = *code_points(id);
  std::u32string skeleton;
  bool is_parted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char32_t c = folded(text[i]);
    if (is_dash(c) && (i == 0 || i + 1 == text.size())) skeleton += '-';
    if (is_parted && is_digit(c) && !skeleton.empty() && is_digit(skeleton.back())) skeleton += '_';
    is_parted = is_filler(c);
    if (!is_parted) skeleton += c;
  }
  return skeleton;
}

// A letter with its marks, and any letter outside ASCII, become one placeholder. Without Unicode's tables,
// that is how a decomposed é is told to be like a composed one.
std::u32string without_accents(const std::u32string& skeleton) {
  std::u32string plain;
  for (const char32_t c : skeleton) {
    if (is_combining_mark(c) && !plain.empty()) plain.pop_back();
    plain += c < 0x80 ? c : U'\ufffd';
  }
  return plain;
}

// The places of two ids that may be one, the earlier first.
std::optional<std::pair<std::size_t, std::size_t>> find_look_alikes(std::span<const std::string> ids) {
  const auto is_plain_number = [](const std::string& id) {
    return std::ranges::all_of(id, is_digit) && (id[0] != '0' || id.size() == 1);
  };
  if (std::ranges::all_of(ids, is_plain_number)) return std::nullopt;
  std::unordered_map<std::u32string, std::size_t> seen, decomposed, composed;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::u32string skeleton = skeleton_of(ids[i]);
    if (const auto [other, is_new] = seen.emplace(skeleton, i); !is_new) return std::pair(other->second, i);
    if (is_ascii(ids[i])) continue;
    const bool has_marks = std::ranges::any_of(skeleton, is_combining_mark);
    const std::u32string plain = without_accents(skeleton);
    if (const auto& others = has_marks ? composed : decomposed; others.contains(plain))
      return std::pair(others.at(plain), i);
    (has_marks ? decomposed : composed).emplace(plain, i);
  }
  return std::nullopt;
}

bool says_total(const std::string& id) {
  constexpr std::u32string_view words[] = {U"total", U"totals", U"grandtotal", U"sum", U"summe", U"gesamt"};
  return std::ranges::contains(words, skeleton_of(id.ends_with(':') ? id.substr(0, id.size() - 1) : id));
}

}  // namespace

std::vector<std::int64_t> match_ids(std::span<const std::string> ids, std::span<const std::string> labels) {
  std::unordered_map<std::string_view, std::int64_t> by_text;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) by_text.emplace(labels[i], i);
  std::vector<std::int64_t> places(ids.size(), unmatched_id);
  std::vector<bool> is_taken(labels.size());
  for (std::size_t i = 0; i < ids.size(); ++i)
    if (const auto found = by_text.find(ids[i]); found != by_text.end())
      is_taken[places[i] = found->second] = true;

  // Longer numbers that differ may round to the same double.
  const auto number_of = [](std::string_view text) {
    const std::optional<double> number = parse_number(text);
    return number && std::abs(*number) < 0x1p53 ? number : std::nullopt;
  };
  std::unordered_map<double, std::int64_t> by_number;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i)
    if (const auto number = is_taken[i] ? std::nullopt : number_of(labels[i])) by_number.emplace(*number, i);
  for (std::size_t i = 0; i < ids.size() && !by_number.empty(); ++i)
    if (const auto number = number_of(ids[i]);
        places[i] == unmatched_id && number && by_number.contains(*number))
      places[i] = by_number.at(*number);
  return places;
}

std::vector<bool> matched_labels(std::span<const std::int64_t> places, std::size_t labels) {
  std::vector<bool> is_matched(labels);
  for (const std::int64_t place : places)
    if (place != unmatched_id) is_matched[place] = true;
  return is_matched;
}

std::int64_t first_row_with(const TableColumn& column, std::int64_t number) {
  return std::ranges::find(column.numbers, static_cast<double>(number)) - column.numbers.begin();
}

void check_ids(const Table& table, const TableColumn& ids) {
  for (std::int64_t label = 0; label < std::ssize(ids.labels); ++label) {
    const std::string& id = ids.labels[label];
    // JSON and Python can hold no other text.
    if (!id.empty() && (is_ascii(id) || code_points(id))) continue;
    if (const std::int64_t row = first_row_with(ids, label); row < std::ssize(ids.numbers))
      throw UserError(fmt::format("{}: the cell for `{}` is {}", table.where(row), ids.name,
                                  id.empty() ? "empty" : "not UTF-8; save the table as UTF-8"));
  }
  const auto last = static_cast<std::int64_t>(ids.numbers.back()), last_row = std::ssize(ids.numbers) - 1;
  if (last_row >= 2 && says_total(ids.labels[last]) && first_row_with(ids, last) == last_row)
    throw UserError(fmt::format(
        "{}: `{}` seems to be a row of totals; remove it, or if it is a subject, rename or move it",
        table.where(last_row), ids.labels[last]));
}

std::string hint_for_id(const std::string& id, std::span<const std::string> ids) {
  for (const std::string& other : ids)
    if (find_look_alikes(std::array{other, id}))
      return fmt::format("; it differs from `{}` only in {}", other, slight_differences);
  return did_you_mean(id, ids);
}

std::vector<std::string> collect_ids(std::span<const IdColumn> columns) {
  std::vector<std::string> ids;
  for (const auto& [table, column] : columns) {
    const std::vector<bool> is_known = matched_labels(match_ids(ids, column->labels), column->labels.size());
    for (std::size_t i = 0; i < is_known.size(); ++i)
      if (!is_known[i]) ids.push_back(column->labels[i]);
  }
  const auto twins = find_look_alikes(ids);
  if (!twins) return ids;
  const auto where = [&](const std::string& id) {
    const auto has_it = [&](const IdColumn& each) { return std::ranges::contains(each.ids->labels, id); };
    const auto& [table, column] = *std::ranges::find_if(columns, has_it);
    return table->where(
        first_row_with(*column, std::ranges::find(column->labels, id) - column->labels.begin()));
  };
  const std::string &first = ids[twins->first], &second = ids[twins->second];
  throw option_error(
      "{}: the id `{}` differs from `{}` ({}) only in {}; spell them alike, or if they are two subjects, "
      "list all ids in a --table",
      where(second), second, first, where(first), slight_differences);
}

}  // namespace odec
