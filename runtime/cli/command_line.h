#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odec/options.h"

namespace odec {

// Adds oderun's arguments to `options`. Where they only ask for text, such as --help, it returns that text.
// Throws UserError.
std::optional<std::string> parse_command_line(std::vector<std::string> arguments, Options& options);

}  // namespace odec
