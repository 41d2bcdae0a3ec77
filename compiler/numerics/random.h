// Counter-based random numbers: a draw depends on its key and counter, and on nothing that came before.
#pragma once

#include <array>

#include "compiler/kernel/values.h"

namespace odec::numerics {

using namespace kernel;

// Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each i64 holds two of its words, the first one low.
std::array<Int, 2> philox(Int key, Int counter_low, Int counter_high);

// A number in [-1, 1) that shows no pattern from one i32 to the next, to start an iteration for eigenvalues.
Real patternless(Type type, Int i);

// The f64 (bits + 1/2)/2^52, for an i64 below 2^52.
Real open_unit_interval(Int bits);

// The inverse of the standard normal distribution function, for an f64 in (0, 1).
Real normal_quantile(Real p);

}  // namespace odec::numerics
