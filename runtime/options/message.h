// Messages that name options, worded for a command line and for a call at once. Only our own patterns are
// respelt, so a user's text among the arguments stays as it is.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "odec/options.h"

namespace odec {

struct Message {
  std::string with_flags;
  std::string with_keywords;
};

inline const std::string& format_as(const Message& text) { return text.with_flags; }

// `--save-every` becomes `save_every` in backticks, and `-o DIR` becomes `output`.
std::string as_keywords(std::string_view pattern);

// For an option whose name, such as "save-every", is not part of the pattern.
Message flag_name(std::string_view name);

template <class... Arguments>
Message message(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  [[maybe_unused]] const auto for_keywords = []<class T>(const T& argument) -> const auto& {
    if constexpr (std::is_same_v<T, Message>)
      return argument.with_keywords;
    else
      return argument;
  };
  const fmt::string_view text = pattern.get();
  return {fmt::format(pattern, arguments...),
          fmt::format(fmt::runtime(as_keywords({text.data(), text.size()})), for_keywords(arguments)...)};
}

template <class... Arguments>
OptionError option_error(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  const Message text = message(pattern, arguments...);
  return {text.with_flags, text.with_keywords};
}

}  // namespace odec
