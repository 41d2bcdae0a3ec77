// Many summaries in a row that differ only in their variables, parameters or events, as those of an array do.
// One accumulator serves them all, in a loop that gives it each one's variables and totals in turn.
#pragma once

#include "compiler/integrate/observers/accumulator.h"

namespace odec::integrate {

struct SharedAccumulator {
  size_t first;  // summary
  size_t count;
  std::unique_ptr<Accumulator> accumulator;  // its results are the columns of them all
};

// For all of the problem's summaries that are `wanted`, in order. `make` gets a summary that lasts.
std::vector<SharedAccumulator> make_accumulators(
    Run& run, const std::function<bool(const derive::Summary&)>& wanted,
    const std::function<std::unique_ptr<Accumulator>(const derive::Summary&)>& make);

}  // namespace odec::integrate
