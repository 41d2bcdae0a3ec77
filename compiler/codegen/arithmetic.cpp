#include "compiler/codegen/arithmetic.h"

#include "compiler/support/errors.h"

namespace odec::codegen {
namespace {

using kernel::Op;
using kernel::Opcode;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* real_math(IrBuilder& ir, const Target& target, Op op, llvm::ArrayRef<Value*> operands) {
  Value* const a = operands.front();
  Value* const b = operands.back();
  switch (op) {
    case Op::negate: return ir.CreateFNeg(a);
    case Op::add: return ir.CreateFAdd(a, b);
    case Op::subtract: return ir.CreateFSub(a, b);
    case Op::multiply: return ir.CreateFMul(a, b);
    case Op::divide: return ir.CreateFDiv(a, b);
    case Op::less: return ir.CreateFCmpOLT(a, b);
    case Op::less_equal: return ir.CreateFCmpOLE(a, b);
    case Op::equal: return ir.CreateFCmpOEQ(a, b);
    case Op::not_equal: return ir.CreateFCmpUNE(a, b);
    case Op::abs: return ir.CreateUnaryIntrinsic(Intrinsic::fabs, a);
    case Op::sqrt: return ir.CreateUnaryIntrinsic(Intrinsic::sqrt, a);
    case Op::min:
    case Op::max: return target.extreme(ir, op, a, b);
    default: return target.function(ir, op, operands);
  }
}

Value* integer_math(IrBuilder& ir, Op op, Value* a, Value* b) {
  switch (op) {
    case Op::negate: return ir.CreateNeg(a);
    case Op::add: return ir.CreateAdd(a, b);
    case Op::subtract: return ir.CreateSub(a, b);
    case Op::multiply: return ir.CreateMul(a, b);
    case Op::divide: return ir.CreateSDiv(a, b);
    case Op::modulo: return ir.CreateSRem(a, b);
    case Op::less: return ir.CreateICmpSLT(a, b);
    case Op::less_equal: return ir.CreateICmpSLE(a, b);
    case Op::equal: return ir.CreateICmpEQ(a, b);
    case Op::not_equal: return ir.CreateICmpNE(a, b);
    case Op::logical_and: return ir.CreateAnd(a, b);
    case Op::logical_or: return ir.CreateOr(a, b);
    case Op::logical_not: return ir.CreateNot(a);
    case Op::min: return ir.CreateBinaryIntrinsic(Intrinsic::smin, a, b);
    case Op::max: return ir.CreateBinaryIntrinsic(Intrinsic::smax, a, b);
    default: internal_error("not an operation on integers");
  }
}

Value* convert(IrBuilder& ir, Value* value, llvm::Type* type) {
  const auto cast = llvm::CastInst::getCastOpcode(value, true, type, true);
  Value* const converted = ir.CreateCast(cast, value, type);
  // An inactive lane may hold a real that no integer can; that must not poison the others.
  return cast == llvm::Instruction::FPToSI ? ir.CreateFreeze(converted) : converted;
}

}  // namespace

Value* emit_arithmetic(IrBuilder& ir, const Target& target, const kernel::Instruction& instruction,
                       llvm::Type* type, llvm::ArrayRef<Value*> operands) {
  Value* const a = operands.front();
  Value* const b = operands.back();
  switch (instruction.code) {
    case Opcode::math:
      if (instruction.op == Op::select) return ir.CreateSelect(a, operands[1], b);
      if (a->getType()->isFPOrFPVectorTy()) return real_math(ir, target, instruction.op, operands);
      return integer_math(ir, instruction.op, a, b);
    case Opcode::convert: return convert(ir, a, type);
    case Opcode::reinterpret: return ir.CreateBitCast(a, type);
    case Opcode::bit_and: return ir.CreateAnd(a, b);
    case Opcode::bit_or: return ir.CreateOr(a, b);
    case Opcode::bit_xor: return ir.CreateXor(a, b);
    case Opcode::shift_left: return ir.CreateShl(a, b);
    case Opcode::shift_right: return ir.CreateLShr(a, b);
    default: return target.estimate(ir, instruction.code, a);
  }
}

}  // namespace odec::codegen
