#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Where two terms oppose each other in the same ratio in several sums of the rates, as the forward and the
// backward flux of a reaction do, computes their difference once for all of those sums. Near equilibrium the
// fluxes are far larger than that difference. Their rounding then only shifts the equilibrium, and neither
// swallows the slow terms beside them nor breaks a conservation law. A term that a sum both adds and
// subtracts is dropped.
std::vector<Expr> net_fluxes(std::span<const Expr> rates, std::span<const Expr> variables);

}  // namespace odec::symbolic
