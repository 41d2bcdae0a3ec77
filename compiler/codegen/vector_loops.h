// Where a group is one lane, the processor's vectors are free to span the iterations of independent loops.
// Each iteration computes what it would alone, so a run has the same bits as in a group of many lanes.
#pragma once

#include <unordered_map>

#include "compiler/codegen/scalar_emitter.h"
#include "compiler/codegen/storage.h"

namespace odec::codegen {

class VectorLoops {
 public:
  // `vectors` has a lane for each iteration that they span.
  VectorLoops(IrBuilder& ir, const kernel::Kernel& kernel, const Target& vectors, const Storage& storage,
              ScalarEmitter& scalars);

  // Emits as many of a loop's iterations as fill whole vectors, and returns their number. That is 0 if the
  // loop sums, branches or stores to device memory, or would spend its time on scattered elements.
  std::int64_t emit(const kernel::Instruction& loop);

 private:
  class Loop;

  IrBuilder& ir_;
  const Target& vectors_;
  const Storage& storage_;
  ScalarEmitter& scalars_;
  // The variables that accumulate by an operation whose order does not matter.
  std::unordered_map<const kernel::Instruction*, kernel::Op> accumulators_;
};

}  // namespace odec::codegen
