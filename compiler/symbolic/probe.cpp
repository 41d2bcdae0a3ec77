#include "compiler/symbolic/probe.h"

#include <cmath>

#include "compiler/symbolic/traverse.h"

namespace odec::symbolic {

double probe(Expr e, int trial) {
  const auto is_free = [](Expr node) { return node.op() == Op::symbol || node.op() == Op::rate; };
  ExprMap<double> values;
  for (const Expr node : post_order(std::span(&e, 1), is_free))
    if (is_free(node))
      values[node] = 0.5 + std::ldexp(static_cast<double>(node.hash() * (2 * trial + 1)), -64);
  return evaluate(e, std::move(values));
}

bool is_same_function(Expr a, Expr b) {
  constexpr double rounding = 1e-12;
  for (int trial = 0; trial < 3 && a != b; ++trial) {
    const double x = probe(a, trial), y = probe(b, trial);
    if (!std::isfinite(x) || !(std::abs(x - y) <= rounding * std::abs(x))) return false;
  }
  return true;
}

}  // namespace odec::symbolic
