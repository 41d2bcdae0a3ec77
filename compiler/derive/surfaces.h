// The surfaces on which a solution can be held: switches that it slides along, and walls that it rests on.
#pragma once

#include <vector>

#include "compiler/symbolic/expr.h"

namespace odec::derive {

struct Surface {
  enum class Kind {
    sign,   // where `argument` is 0
    floor,  // where it is any whole number
    wall,   // the solution stays where it is not positive
  };
  Kind kind = Kind::sign;
  symbolic::Expr argument;
  symbolic::Expr side;   // changes when the solution crosses
  symbolic::Expr speed;  // the argument's rate
  // The terms that cancel in the argument, in the speed, and in what holding makes 0. For a wall that is the
  // speed's rate.
  symbolic::Expr size;
  symbolic::Expr speed_size;
  symbolic::Expr balance_size;
  // Of a switch: the speed above it less that below, and a bound on how fast this changes with the argument.
  symbolic::Expr jump;
  symbolic::Expr jump_slope;

  // The rest is null where the problem only notices that a run would slide. These four are discrete symbols.
  symbolic::Expr is_held;
  symbolic::Expr level;   // the argument's value on the surface
  symbolic::Expr offset;  // taken off the argument, so that a solution leaves from where it has drifted to
  symbolic::Expr margin;  // the rounding of the balance
  symbolic::Expr leaves;  // while it is held: 1 or -1 for the side that lets go, else 0

  symbolic::Expr pull;  // of a wall: the speed's rate without the wall's force
  // Of the first wall: the variables after an inelastic impact on all the walls that hold.
  std::vector<symbolic::Expr> stopped_symbols;
  std::vector<symbolic::Expr> stopped_values;

  // As in Problem. A surface that is only watched adds no switches.
  std::vector<symbolic::Expr*> followed_expressions();
  std::vector<symbolic::Expr*> other_expressions();
};

std::vector<symbolic::Expr> discrete_symbols_of(std::span<const Surface> surfaces);

}  // namespace odec::derive
