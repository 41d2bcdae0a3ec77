#include "compiler/import/xpp_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace odec::importers::xpp {
namespace {

constexpr size_t npos = std::string::npos;
constexpr size_t max_lines = 100'000;
constexpr size_t max_includes = 100;
constexpr size_t max_line_length = 100'000;

struct Line {
  std::string text;
  std::uint32_t number;
  syntax::SourcePtr file;
};

Span span_of(const Line& line) {
  return {std::make_shared<Source>(line.file->name, line.text, line.number), 0,
          static_cast<std::uint32_t>(line.text.size())};
}

bool is_include(std::string_view line) {
  return line.starts_with("#include ") || line.starts_with("#include\t");
}

// The lines with content, in their own letter case. `#done` ends an included file.
std::vector<Line> joined_lines(const syntax::SourcePtr& file, bool is_included = false) {
  std::string_view rest = file->text;
  std::vector<Line> lines;
  bool goes_on = false;
  for (std::uint32_t number = 1; !rest.empty(); ++number) {
    std::string_view text = trimmed(take_line(rest));
    if (is_included && text.starts_with("#done")) break;
    const bool is_remark = text.starts_with('"') || (text.starts_with('%') && text.size() > 1 &&
                                                     !trimmed(text.substr(1)).starts_with('['));
    if (!is_include(text)) text = trimmed(text.substr(0, is_remark ? 0 : text.find('#')));
    if (!goes_on && text.empty()) continue;
    if (!goes_on) lines.push_back({"", number, file});
    const size_t backslash = text.find('\\');
    lines.back().text += text.substr(0, backslash);
    goes_on = backslash != npos;
  }
  return lines;
}

std::string spaced(std::string_view text) {
  return std::string(trimmed(replaced(replaced(text, "\u00a0", " "), "\t", " ")));
}

std::string normalised(std::string_view text) { return lower_case(spaced(text)); }

bool is_done(std::string_view line) { return command_of(line).starts_with('d') && !line.contains('='); }

// In lower case, but for the path in `table NAME PATH`.
std::string normalised_statement(const Line& line) {
  std::string text = normalised(line.text);
  if (!command_of(text).starts_with("ta")) return text;
  Span rest = span_of({spaced(line.text), line.number, line.file});
  take_word(rest);
  take_word(rest);
  return trimmed(rest.text()).starts_with('%') ? text : text.substr(0, rest.begin) + std::string(rest.text());
}

class Expander {
 public:
  explicit Expander(syntax::SourcePtr main) : main_(std::move(main)) {}

  std::vector<Span> expand() {
    std::vector<Line> lines;
    gather(main_, lines);
    for (auto line = lines.begin(); line != lines.end();) {
      if (line->text.size() > max_line_length)
        fail(span_of(*line),
             fmt::format("this line is longer than the limit of {} characters", max_line_length));
      const std::optional<Range> range = range_in(*line);
      const bool is_block = line->text.starts_with('%');
      const auto end = is_block && range ? std::find_if(line + 1, lines.end(),
                                                        [](const Line& l) { return l.text.starts_with('%'); })
                                         : line + 1;
      repeat({line + is_block, end}, range);
      line = end;
    }
    return std::move(result_);
  }

 private:
  using Range = std::pair<long, long>;

  // The lines before `done`, with those of the included files in their places.
  void gather(const syntax::SourcePtr& file, std::vector<Line>& lines) {
    for (const Line& line : joined_lines(file, file != main_)) {
      if (is_include(line.text)) {
        gather(included_by(line), lines);
        continue;
      }
      std::string text = normalised_statement(line);
      if (is_done(text)) return;
      lines.push_back({std::move(text), line.number, file});
    }
  }

  syntax::SourcePtr included_by(const Line& line) {
    Span path = span_of(line);
    path.begin = std::string_view("#include").size();
    syntax::SourcePtr file = read_mentioned_file(path, main_);
    included_size_ += file->text.size();
    if (++includes_ > max_includes || included_size_ > syntax::max_file_size)
      fail(span_of(line), fmt::format("included files form a cycle, or pass the limit of {} files or {} MiB",
                                      max_includes, syntax::max_file_size >> 20));
    return file;
  }

  static long whole_number(std::string_view text, const Line& line) {
    const std::optional<double> value = parse_number(text);
    if (!value || *value != std::floor(*value) || std::abs(*value) > 1e9)
      fail(span_of(line), fmt::format("expected a whole number in the brackets, found `{}`", text));
    return static_cast<long>(*value);
  }

  static std::optional<Range> range_in(const Line& line) {
    const std::string_view text = line.text;
    const size_t dots = text.rfind(".."), open = text.rfind('[', dots), close = text.find(']', dots);
    if (dots == npos || open == npos || close == npos) return std::nullopt;
    return Range(whole_number(text.substr(open + 1, dots - open - 1), line),
                 whole_number(text.substr(dots + 2, close - dots - 2), line));
  }

  void repeat(std::span<const Line> lines, std::optional<Range> range) {
    if (lines.empty()) return;
    const auto [first, last] = range.value_or(Range());
    const long step = last < first ? -1 : 1;
    for (long j = first; j != last + step; j += step)
      for (const Line& line : lines) {
        size_ += line.text.size();
        if (result_.size() == max_lines || size_ > syntax::max_file_size)
          fail(span_of(line), fmt::format("arrays expand this file past the limit of {} lines or {} MiB",
                                          max_lines, syntax::max_file_size >> 20));
        result_.push_back(
            span_of({with_index(line, range ? std::optional(j) : std::nullopt), line.number, line.file}));
      }
  }

  // Puts numbers in the place of [1..5], [j], [j+1], [j*2] and [3].
  static std::string with_index(const Line& line, std::optional<long> j) {
    if (line.text.contains("int[") && line.text.contains("]{")) return line.text;
    std::string result;
    std::string_view rest = line.text;
    for (size_t open = 0, close = 0;
         (open = rest.find('[')) != npos && (close = rest.find(']', open)) != npos;) {
      std::string inside(rest.substr(open + 1, close - open - 1));
      std::erase(inside, ' ');
      result += rest.substr(0, open);
      result += std::to_string(index_value(inside, line, j));
      rest.remove_prefix(close + 1);
    }
    return result + std::string(rest);
  }

  static long index_value(std::string_view inside, const Line& line, std::optional<long> j) {
    if (!inside.starts_with('j') && !inside.contains("..")) return whole_number(inside, line);
    if (!j) fail(span_of(line), "`[j]` needs a range such as `[1..10]` on its line");
    if (inside == "j" || !inside.starts_with('j')) return *j;
    return inside[1] == '*' ? *j * whole_number(inside.substr(2), line)
                            : *j + whole_number(inside.substr(1), line);
  }

  syntax::SourcePtr main_;
  size_t includes_ = 0;
  size_t included_size_ = 0;
  std::vector<Span> result_;
  size_t size_ = 0;
};

bool is_only_ours(std::string_view line) {
  static const std::set<std::string_view> words{"state",   "unknown", "const", "fn",
                                                "use",     "when",    "every", "at",
                                                "summary", "input",   "noise", "stratonovich"};
  // Lines of prose may start with these words too.
  return words.contains(command_of(line)) && line.find_first_of("={") != npos;
}

// As on paper, and so also as a newcomer to our language would write it.
bool is_paper_notation(std::string_view line) {
  const std::string_view left = trimmed(line.substr(0, line.find('=')));
  return left.ends_with("/dt") || left.ends_with("(0)");
}

bool is_only_xpp(std::string_view line) {
  static const std::set<std::string_view> words{"@",          "p",      "par",  "params",  "parameter",
                                                "parameters", "i",      "init", "initial", "n",
                                                "num",        "number", "aux",  "global",  "wiener"};
  const std::string_view left = trimmed(line.substr(0, line.find('=')));
  return (words.contains(command_of(line)) && left != line) || line == "d" || line == "done" ||
         line.starts_with('!') || left.ends_with("(t+1)");
}

}  // namespace

std::string_view command_of(std::string_view line) {
  if (line.starts_with('@')) return "@";
  const std::string_view word = line.substr(0, line.find_first_of(" \t=/'("));
  const std::string_view rest = trimmed(line.substr(word.size()));
  const bool is_equation =
      !rest.empty() && std::string_view("=/'(").contains(rest.front()) && line.contains('=');
  return is_equation || word.ends_with("’") || word.ends_with("′") ? "" : word;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
  return line;
}

Span take_word(Span& rest) {
  const std::string_view text = rest.text();
  const size_t begin = std::min(text.find_first_not_of(" ,"), text.size());
  const size_t end = std::min(text.find_first_of(" ,{", begin + 1), text.size());
  Span word{rest.source, static_cast<std::uint32_t>(rest.begin + begin),
            static_cast<std::uint32_t>(rest.begin + end)};
  rest.begin = word.end;
  return word;
}

Resemblance resemblance(const syntax::SourcePtr& source) {
  Resemblance found = Resemblance::none;
  for (const Line& line : joined_lines(source)) {
    const std::string text = normalised(line.text);
    if (is_only_ours(text)) return Resemblance::none;
    if (is_paper_notation(text)) found = std::max(found, Resemblance::in_notation);
    if (is_only_xpp(text)) found = Resemblance::in_commands;
    if (found != Resemblance::none && is_done(text)) break;
  }
  return found;
}

std::vector<Span> read_lines(const syntax::SourcePtr& source) { return Expander(source).expand(); }

syntax::SourcePtr read_mentioned_file(const Span& path, const syntax::SourcePtr& main) {
  std::string_view text = trimmed(path.text());
  if (text.starts_with('"')) text = text.substr(1, text.find('"', 1) - 1);
  if (text.empty()) fail(path, "expected the path of a file");
  return syntax::read_source(path_beside({main}, std::string(text)), path);
}

}  // namespace odec::importers::xpp
