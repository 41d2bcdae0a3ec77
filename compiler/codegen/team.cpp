#include "compiler/codegen/team.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

namespace odec::codegen {
namespace {

using llvm::Value;

constexpr std::uint32_t whole_warp = 0xffffffff;

// The value of the thread whose number differs by these bits. The hardware moves 32 bits at a time.
Value* exchange(IrBuilder& ir, Value* value, int bits) {
  const unsigned width = value->getType()->getScalarSizeInBits();
  Value* const own = ir.CreateZExt(ir.CreateBitCast(value, ir.getIntNTy(width)), ir.getInt64Ty());
  Value* other = ir.getInt64(0);
  for (unsigned shift = 0; shift < width; shift += 32) {
    Value* const word = ir.CreateIntrinsic(
        llvm::Intrinsic::nvvm_shfl_sync_bfly_i32,
        {ir.getInt32(whole_warp), ir.CreateTrunc(ir.CreateLShr(own, shift), ir.getInt32Ty()),
         ir.getInt32(bits), ir.getInt32(31)});
    other = ir.CreateOr(other, ir.CreateShl(ir.CreateZExt(word, ir.getInt64Ty()), shift));
  }
  return ir.CreateBitCast(ir.CreateTrunc(other, ir.getIntNTy(width)), value->getType());
}

}  // namespace

void synchronise_team(IrBuilder& ir) {
  ir.CreateIntrinsic(llvm::Intrinsic::nvvm_bar_warp_sync, {ir.getInt32(whole_warp)});
}

Value* combine_across_team(IrBuilder& ir, int size, Value* value,
                           llvm::function_ref<Value*(Value*, Value*)> combine) {
  for (int bits = 1; bits < size; bits *= 2) value = combine(value, exchange(ir, value, bits));
  return value;
}

}  // namespace odec::codegen
