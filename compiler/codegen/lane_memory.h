// Access to device memory by the active lanes of a vector, each at `address + index*size`.
#pragma once

#include "compiler/codegen/target.h"

namespace odec::codegen {

struct LaneAddresses {
  llvm::Type* element;
  llvm::Value* address;  // i64: a scalar, or a vector
  llvm::Value* index;    // a vector
  llvm::Value* mask;     // holds in at least one lane
};

llvm::Value* load_lanes(IrBuilder& ir, const LaneAddresses& where);
void store_lanes(IrBuilder& ir, const LaneAddresses& where, llvm::Value* values);
// Calls `access` with each lane's pointer and value in turn.
void for_each_lane(IrBuilder& ir, const LaneAddresses& where, llvm::Value* values,
                   llvm::function_ref<void(llvm::Value* pointer, llvm::Value* value)> access);

// A vector of conditions as the bits of one integer.
llvm::Value* mask_bits(IrBuilder& ir, llvm::Value* mask);

}  // namespace odec::codegen
