#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/support/text.h"

namespace odec {

// In order of preference. With one column the semicolon wins, so that a comma is a decimal mark.
inline constexpr std::string_view separators = ";\t,| ";

// Splits text into records as RFC 4180 does. The separator ' ' stands for any run of blanks.
class Records {
 public:
  Records(std::string_view text, char separator) : text_(text), separator_(separator) {}

  std::vector<std::string_view> cells;  // trimmed, and without their quotes
  std::array<bool, 2> is_quoted{};      // the first two of them
  std::int64_t line = 0;
  bool is_comment = false;  // the record stands behind a `#`
  bool has_open_quote = false;

  char separator() const { return separator_; }
  double share_read() const { return static_cast<double>(at_) / static_cast<double>(text_.size()); }

  // Skips blank records. Returns false at the end.
  bool next() {
    while (at_ < text_.size()) {
      const bool quoted = text_[at_] == '"';
      read_record();
      // A lone "" is how a missing value in a single column is written.
      if ((quoted && cells.size() == 1) || !std::ranges::all_of(cells, &std::string_view::empty)) return true;
    }
    return false;
  }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\n'; }
  bool at_line_end() const { return peek() == '\n' || peek() == '\r'; }
  bool at_blank() const { return peek() == ' ' || (peek() == '\t' && separator_ != '\t'); }
  bool at_separator() const { return separator_ == ' ' ? at_blank() : peek() == separator_; }
  void skip_blanks() {
    while (at_blank()) ++at_;
  }

  bool at_spreadsheet_error() const {
    constexpr std::string_view errors[] = {"#N/A",  "#NV",   "#DIV/0", "#VALUE!",
                                           "#REF!", "#NUM!", "#NAME?", "#NULL!"};
    return std::ranges::any_of(errors,
                               [&](std::string_view error) { return text_.substr(at_).starts_with(error); });
  }

  // Most lines have neither blanks nor quotes nor a comment, and are only cut at their separators.
  bool read_plain_record() {
    const char *cell = text_.data() + at_, *const end = text_.data() + text_.size(), separator = separator_;
    for (const char* next = cell; next != end; ++next) {
      const auto c = static_cast<signed char>(*next);
      if (c > '#' && c != separator) continue;
      if (c != separator && c != '\n' && c != '\r') break;
      if (c == ' ' && next == cell) break;
      cells.emplace_back(cell, next);
      cell = next + 1;
      if (c == separator) continue;
      at_ = next - text_.data();
      return true;
    }
    cells.clear();
    return false;
  }

  void read_record() {
    cells.clear();
    line = next_line_++;
    has_open_quote = is_comment = false;
    is_quoted = {};
    if (!read_plain_record()) read_any_record();
    if (peek() == '\r') ++at_;
    if (peek() == '\n') ++at_;
  }

  void read_any_record() {
    skip_blanks();
    is_comment = peek() == '#' && !at_spreadsheet_error();
    if (is_comment) ++at_;
    for (;; ++at_) {
      skip_blanks();
      cells.push_back(read_cell());
      if (at_line_end()) break;
    }
  }

  std::string_view read_cell() {
    const std::size_t begin = at_;
    if (peek() == '"') skip_quoted();
    while (!at_line_end() && !at_separator()) ++at_;
    const std::string_view cell = trimmed(text_.substr(begin, at_ - begin));
    const bool quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
    if (cells.size() < is_quoted.size()) is_quoted[cells.size()] = quoted;
    return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
  }

  void skip_quoted() {
    std::size_t end = text_.find('"', at_ + 1);
    while (end != std::string_view::npos && text_.substr(end).starts_with("\"\""))
      end = text_.find('"', end + 2);
    const auto line_breaks = std::ranges::count(text_.substr(at_, end - at_), '\n');
    // A stray quote in a comment must not swallow the rows after it.
    has_open_quote = end == std::string_view::npos || (is_comment && line_breaks > 0);
    if (has_open_quote) return;
    next_line_ += line_breaks;
    at_ = end + 1;
  }

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::int64_t next_line_ = 1;
};

}  // namespace odec
