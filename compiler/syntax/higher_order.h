// Equations of higher order, as ones of the first. A derivative with an initial value is a state whose name
// ends in primes, so `state x' = 0` and `x'' = -x` mean what these would:
//
//   state `x'` = 0;  x' = `x'`;  `x'`' = -x
#pragma once

#include "compiler/syntax/tree.h"

namespace odec::syntax {

// The statement that makes a declared derivative the rate of its state. Without subscripts, the declaration
// gets that state's shape. Throws SourceError unless it declares a state.
Statement link_derivative(Statement& declaration);

// If `e` is a name or an index under primes, moves them into its name.
void name_derivative(Expression& e);

}  // namespace odec::syntax
