#include "runtime/options/message.h"

#include <algorithm>

#include "compiler/support/text.h"

namespace odec {

std::string as_keywords(std::string_view pattern) {
  std::string text;
  for (std::size_t at = 0; (at = pattern.find("--")) != std::string_view::npos;) {
    const std::size_t end =
        std::min(pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), pattern.size());
    text.append(pattern.substr(0, at)).append(flag_name(pattern.substr(at + 2, end - at - 2)).with_keywords);
    pattern.remove_prefix(end);
  }
  return replaced(text.append(pattern), "-o DIR", "`output`");
}

Message flag_name(std::string_view name) {
  return {fmt::format("--{}", name), fmt::format("`{}`", replaced(name, "-", "_"))};
}

}  // namespace odec
