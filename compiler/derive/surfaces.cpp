#include "compiler/derive/surfaces.h"

namespace odec::derive {

using symbolic::Expr;

std::vector<Expr*> Surface::followed_expressions() {
  if (!is_held) return {};
  return {&argument, &side, &speed, &jump, &leaves, &pull};
}

std::vector<Expr*> Surface::other_expressions() {
  std::vector<Expr*> found{&size, &speed_size, &balance_size, &jump_slope};
  if (!is_held) found.insert(found.end(), {&argument, &side, &speed, &jump});
  for (Expr& value : stopped_values) found.push_back(&value);
  return found;
}

std::vector<Expr> discrete_symbols_of(std::span<const Surface> surfaces) {
  std::vector<Expr> symbols;
  for (const Surface& surface : surfaces)
    if (surface.is_held)
      symbols.insert(symbols.end(), {surface.is_held, surface.level, surface.offset, surface.margin});
  return symbols;
}

}  // namespace odec::derive
