#pragma once

#include <span>
#include <string_view>

namespace odec {

// A file that the build placed in the executable; see cmake/Embed.cmake. A zero byte follows the content.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

// The files of stdlib/, such as "prelude.ode" and "methods/tsit5.json". Link odec_stdlib.
std::span<const EmbeddedFile> stdlib_files();

}  // namespace odec
