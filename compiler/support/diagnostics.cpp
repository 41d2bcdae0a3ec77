#include "compiler/support/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace odec {
namespace {

constexpr size_t most_errors = 20;
constexpr int most_repeats = 200;
constexpr size_t context_bytes = 100;  // of a long line, on either side of the span's start

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

// A line ends in LF, CR LF or CR.
size_t count_line_breaks(std::string_view text) {
  size_t count = 0;
  for (size_t i = 0; i < text.size(); ++i)
    count += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'));
  return count;
}

// Tabs would move the carets, and other control characters could command the terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return result;
}

std::string render_part(const Span& span, std::string_view severity, std::string_view message,
                        std::string_view help) {
  if (!span.source) return fmt::format("{}: {}{}{}", severity, message, help.empty() ? "" : "; ", help);
  const std::string_view text = span.source->text;
  const std::string_view before = text.substr(0, span.begin);
  const size_t line_begin = before.find_last_of("\r\n") + 1;
  const size_t line_end = std::min(text.find_first_of("\r\n", span.begin), text.size());
  const auto character_start = [&](size_t offset) {
    while (offset > line_begin && offset < line_end && continues_character(text[offset])) --offset;
    return offset;
  };
  const size_t from = character_start(span.begin - std::min(span.begin - line_begin, context_bytes));
  const size_t to = character_start(std::min(line_end, span.begin + context_bytes));
  const std::string lead = (from > line_begin ? "…" : "") + printable(before.substr(from));
  const std::string rest = printable(text.substr(span.begin, to - span.begin)) + (to < line_end ? "…" : "");
  const size_t carets = count_characters(span.text().substr(0, to - span.begin));

  const std::string line = std::to_string(span.source->first_line + count_line_breaks(before));
  return fmt::format("{}:{}:{}: {}: {}\n {} | {}{}\n {} | {}{}{}{}", span.source->name, line,
                     count_characters(before.substr(line_begin)) + 1, severity, printable(message), line,
                     lead, rest, std::string(line.size(), ' '), std::string(count_characters(lead), ' '),
                     std::string(std::max<size_t>(carets, 1), '^'), help.empty() ? "" : " ", printable(help));
}

std::tuple<bool, std::string_view, std::uint32_t, std::uint32_t, std::string_view> position(
    const Diagnostic& error) {
  const auto& [source, begin, end] = error.span;
  if (!source) return {true, "", 0, 0, error.message};
  // Flags come after files, and one flag may have several texts.
  const bool is_flag = source->name.starts_with("--");
  return {is_flag, source->name, source->first_line, begin, is_flag ? std::string_view(source->text) : ""};
}

}  // namespace

std::string render(const Diagnostic& diagnostic) {
  std::string text = render_part(diagnostic.span, "error", diagnostic.message, diagnostic.help);
  for (const Note& note : diagnostic.notes) text += "\n" + render_part(note.span, "note", note.message, "");
  return text;
}

void fail(const Span& span, std::string message, std::string help) {
  throw SourceError({span, std::move(message), std::move(help)});
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t most_shown = 12;
  const size_t shown = std::min(names.size(), most_shown);
  std::string text;
  for (size_t i = 0; i < shown; ++i)
    text += fmt::format("{}`{}`", i == 0 ? "" : i + 1 == names.size() ? " and " : ", ", names[i]);
  return shown < names.size() ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

void Diagnostics::add(Diagnostic diagnostic) {
  const bool is_repeat = std::ranges::any_of(
      errors_, [&](const Diagnostic& earlier) { return position(earlier) == position(diagnostic); });
  if (is_repeat ? ++repeats_ > most_repeats : errors_.size() == most_errors)
    throw UserError(render_all() + (is_repeat ? "" : "\n\nThere are more errors."));
  if (!is_repeat) errors_.push_back(std::move(diagnostic));
}

void Diagnostics::throw_if_any() const {
  if (!errors_.empty()) throw UserError(render_all());
}

std::string Diagnostics::render_all() const {
  std::vector<Diagnostic> sorted = errors_;
  std::ranges::sort(sorted, {}, position);
  std::string text;
  for (const Diagnostic& error : sorted) text += (text.empty() ? "" : "\n\n") + render(error);
  return text;
}

}  // namespace odec
