#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// A line for each operation under `roots`, then a line for each root under its label.
std::string print(std::span<const Expr> roots, std::span<const std::string> labels);

}  // namespace odec::symbolic
