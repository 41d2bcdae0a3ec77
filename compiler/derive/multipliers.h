#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::derive {

// What holds a solution on one surface: the share of a switch's side, or the force of a wall.
struct Multiplier {
  symbolic::Expr symbol;
  symbolic::Expr balance;  // is 0 while the surface is held
  symbolic::Expr is_held;
};

// Formulas for the multipliers that make the balances of all held surfaces 0 together. One that is not held
// is 0, and so is one whose balance the others settle.
symbolic::ExprMap<symbolic::Expr> solve_multipliers(std::span<const Multiplier> multipliers);

}  // namespace odec::derive
