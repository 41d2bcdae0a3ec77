// A warp as a team of threads that work on one lane. They all compute its scalars, and so agree on every
// branch, and they divide among them the iterations of its independent loops.
#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen {

// Waits for the team's threads, and lets each see what the others have written.
void synchronise_team(IrBuilder& ir);

// Gives each thread the combination of all their values, with the same bits.
llvm::Value* combine_across_team(IrBuilder& ir, int size, llvm::Value* value,
                                 llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> combine);

}  // namespace odec::codegen
