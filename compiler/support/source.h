#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace odec {

// A text that users wrote: a file, or the value of a flag such as "--summary".
struct Source {
  std::string name;
  std::string text;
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

}  // namespace odec
