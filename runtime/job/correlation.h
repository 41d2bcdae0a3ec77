#pragma once

#include <vector>

#include "runtime/job/names.h"

namespace odec {

// For each drawn value, the weights of the independent normal deviates up to its own in its correlated one: a
// row of the Cholesky factor. It is empty for a value that is independent of those before it. `drawn` has the
// values' places among the settable ones. Throws UserError.
std::vector<std::vector<double>> correlation_weights(const Options& options, const SettableNames& names,
                                                     std::span<const int> drawn);

}  // namespace odec
