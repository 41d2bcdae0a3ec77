// The few numbers from which the batch kernels make long sequences.
#pragma once

#include <cstdint>
#include <vector>

#include "odec/options.h"

namespace odec {

double linspace_spacing(const Sequence& sequence);

// See abi::GeomspaceArguments.
struct GeomspaceFactors {
  std::vector<double> coarse, fine;
  int shift = 0;
};
GeomspaceFactors geomspace_factors(const Sequence& sequence);

// For times, which the host needs too.
std::vector<double> values_of(const Sequence& sequence);

// See abi::SampleArguments. Throws UserError past the last dimension.
std::vector<std::int64_t> sobol_directions(int dimension);

}  // namespace odec
