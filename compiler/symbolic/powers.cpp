#include "compiler/symbolic/powers.h"

#include <cmath>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {

std::optional<long> small_integer(Expr exponent) {
  constexpr double largest = 64;
  const auto value = exponent.constant();
  return value && std::abs(*value) <= largest && *value == std::round(*value) ? std::optional<long>(*value)
                                                                              : std::nullopt;
}

Expr expand_integer_power(Expr base, long exponent) {
  if (exponent < 0) return 1 / expand_integer_power(base, -exponent);
  if (exponent == 0) return base.graph().constant(1);
  const Expr root = expand_integer_power(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

std::vector<Expr> expand_whole_powers(std::span<const Expr> roots) {
  return rewrite(roots, [](Expr, Expr e) {
    const auto exponent = e.op() == Op::power ? small_integer(e[1]) : std::nullopt;
    return exponent ? expand_integer_power(e[0], *exponent) : e;
  });
}

}  // namespace odec::symbolic
