// Powers with a small whole exponent, as products.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

std::optional<long> small_integer(Expr exponent);
Expr expand_integer_power(Expr base, long exponent);
std::vector<Expr> expand_whole_powers(std::span<const Expr> roots);

}  // namespace odec::symbolic
