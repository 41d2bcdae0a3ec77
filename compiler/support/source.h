#pragma once

#include <cstdint>
#include <memory>
#include <string>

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
};

}  // namespace odec
