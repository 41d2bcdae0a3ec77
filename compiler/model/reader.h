#pragma once

#include <functional>

#include "compiler/syntax/tree.h"

namespace odec::model {

// Makes the syntax tree of a file that a model uses, and throws UserError. Where it is empty, such files must
// be in our own language.
using Reader = std::function<syntax::File(const Source&)>;

}  // namespace odec::model
