#pragma once

#include "compiler/derive/problem.h"

namespace odec::derive {

// Holds the switches that only summaries need until just before the recording, so that they end no step of
// the warm-up. It comes after lock_switches.
void spare_warmup(Problem& problem);

}  // namespace odec::derive
