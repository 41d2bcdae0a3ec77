#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Where many sines and cosines are of differences between few angles, as among coupled oscillators, writes
// them in terms of the angles' own. Their error is then absolute, as that of the angles is. `varying` holds
// the nodes that are not fixed, and `candidates` those of them that may be rewritten.
std::vector<Expr> share_angles(std::span<const Expr> roots, const ExprSet& varying,
                               const ExprSet& candidates);

}  // namespace odec::symbolic
