#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace odec {

// A text that users wrote: a file, or the value of a flag such as "--summary".
struct Source {
  std::string name;
  std::string text;
  std::uint32_t first_line = 1;  // for a text that is only part of a file
};

// The bytes [begin, end) of a source. A span without a source points nowhere.
struct Span {
  std::shared_ptr<const Source> source;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  std::string_view text() const { return std::string_view(source->text).substr(begin, end - begin); }
  // From the start of this span to the end of a later one.
  Span through(const Span& last) const { return {source, begin, last.end}; }
};

// The path of a file that the text at `span` mentions.
inline std::filesystem::path path_beside(const Span& span, const std::string& relative) {
  return std::filesystem::path(span.source->name).parent_path() / relative;
}

}  // namespace odec
