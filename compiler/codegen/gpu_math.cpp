#include "compiler/codegen/gpu_math.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <bit>
#include <cmath>
#include <numbers>

namespace odec::codegen::gpu {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr int exponent_shift = 20, exponent_bias = 1023;  // in the high word of an f64

bool is_single(const Value* x) { return x->getType()->isFloatTy(); }
Value* number(llvm::Type* type, double value) { return llvm::ConstantFP::get(type, value); }
Value* number(const Value* like, double value) { return number(like->getType(), value); }
constexpr std::uint32_t high_word_of(double x) { return std::bit_cast<std::uint64_t>(x) >> 32; }

// An f64 is a pair of registers, so its words cost nothing to reach.
Value* low_word(IrBuilder& ir, Value* x) { return ir.CreateIntrinsic(Intrinsic::nvvm_d2i_lo, {x}); }
Value* high_word(IrBuilder& ir, Value* x) { return ir.CreateIntrinsic(Intrinsic::nvvm_d2i_hi, {x}); }
Value* with_high_word(IrBuilder& ir, Value* x, Value* word) {
  return ir.CreateIntrinsic(Intrinsic::nvvm_lohi_i2d, {low_word(ir, x), word});
}

// `usual`, or what `instead` gives in a branch that is rarely taken.
Value* replaced_if(IrBuilder& ir, Value* condition, Value* usual, llvm::function_ref<Value*()> instead) {
  Value* const result = new_slot(ir, usual->getType());
  ir.CreateStore(usual, result);
  branch(ir, condition, [&] { ir.CreateStore(instead(), result); });
  return ir.CreateLoad(usual->getType(), result);
}

Value* polynomial(IrBuilder& ir, llvm::ArrayRef<double> coefficients, Value* x) {
  Value* sum = number(x, coefficients.back());
  for (const double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = ir.CreateFMA(sum, x, number(x, coefficient));
  return sum;
}

Value* refined_reciprocal(IrBuilder& ir, Value* seed, Value* defect) {
  return ir.CreateFMA(seed, ir.CreateFMA(defect, defect, defect), seed);
}

// Read as an f32, the high word is ordered as the number is, and is a NaN where that is not finite.
Value* high_word_as_f32(IrBuilder& ir, Value* x) {
  return ir.CreateBitCast(high_word(ir, x), ir.getFloatTy());
}

// The defect of a seed is tiny, but not finite where the seed is 0 or infinite. Such a seed is right as it
// is, and a Newton step with any positive defect leaves it so.
Value* finite_defect(IrBuilder& ir, Value* defect) {
  Value* const word =
      ir.CreateMinNum(high_word_as_f32(ir, defect), llvm::ConstantFP::get(ir.getFloatTy(), 1));
  return with_high_word(ir, defect, ir.CreateBitCast(word, ir.getInt32Ty()));
}

Value* times_power_of_2(IrBuilder& ir, Value* x, Value* exponent) {
  return with_high_word(ir, x, ir.CreateAdd(high_word(ir, x), ir.CreateShl(exponent, exponent_shift)));
}

// 2^r for |r| <= 1/2: its Taylor series, economised by Chebyshev polynomials to an error of 2e-17.
Value* exp2_of_fraction(IrBuilder& ir, Value* r) {
  constexpr double coefficients[] = {1,
                                     0x1.62e42fefa39efp-1,
                                     0x1.ebfbdff82c598p-3,
                                     0x1.c6b08d704a0c6p-5,
                                     0x1.3b2ab6fba1dd9p-7,
                                     0x1.5d87fe78a3f9bp-10,
                                     0x1.43091309701a7p-13,
                                     0x1.ffcbfc6da72aep-17,
                                     0x1.62bfd476c729fp-20,
                                     0x1.b524ebd0ad040p-24,
                                     0x1.e60640a3f3efbp-28,
                                     0x1.e9ec20ad87111p-32};
  return polynomial(ir, coefficients, r);
}

// Where 2^x = fraction*2^whole is not a normal number, or is nearly not.
Value* exp2_at_extremes(IrBuilder& ir, Value* x, Value* fraction, Value* whole) {
  constexpr double beyond_subnormals = 1080;
  Value* const half = ir.CreateAShr(whole, 1);
  Value* const rounded = ir.CreateFMul(times_power_of_2(ir, fraction, half),
                                       times_power_of_2(ir, number(x, 1), ir.CreateSub(whole, half)));
  Value* const limit =
      ir.CreateSelect(ir.CreateFCmpOLT(x, number(x, 0)), number(x, 0), ir.CreateFAdd(x, number(x, INFINITY)));
  return ir.CreateSelect(
      ir.CreateFCmpOLT(ir.CreateUnaryIntrinsic(Intrinsic::fabs, x), number(x, beyond_subnormals)), rounded,
      limit);
}

// Of the results of `extreme` and of constants. Others may well be.
bool is_known_number(const Value* x) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(x)) return !constant->isNaN();
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(x);
  return instruction != nullptr && instruction->hasMetadata("number");
}

}  // namespace

Value* estimate_reciprocal(IrBuilder& ir, Value* x) {
  return ir.CreateIntrinsic(
      is_single(x) ? Intrinsic::nvvm_rcp_approx_ftz_f : Intrinsic::nvvm_rcp_approx_ftz_d, {x});
}

Value* estimate_exp2(IrBuilder& ir, Value* x) {
  return ir.CreateUnaryIntrinsic(Intrinsic::nvvm_ex2_approx_ftz, x);
}

Value* estimate_log2(IrBuilder& ir, Value* x) {
  return ir.CreateIntrinsic(Intrinsic::nvvm_lg2_approx_ftz_f, {ir.CreateUnaryIntrinsic(Intrinsic::fabs, x)});
}

// The hardware's estimate is 0 where the result is subnormal, and a/b would then be 0 for a large a too. A
// quarter of the largest number still has a normal reciprocal. The price is that a divisor below four times
// the least normal number counts as 0; scaling only large ones cost Hodgkin-Huxley a tenth of its time. In
// f64, one cubic Newton step takes the estimate's 20 bits to 60.
Value* reciprocal(IrBuilder& ir, Value* x) {
  const auto quarter = [&](Value* value) { return ir.CreateFMul(value, number(x, 0.25)); };
  Value *const scaled = quarter(x), *const seed = estimate_reciprocal(ir, scaled);
  if (is_single(x)) return quarter(seed);
  Value* const defect = finite_defect(ir, ir.CreateFMA(ir.CreateFNeg(scaled), seed, number(x, 1)));
  return quarter(refined_reciprocal(ir, seed, defect));
}

// With d = 1 - x·seed², the result is seed·(1 + d/2 + 3d²/8). A subnormal x counts as 0.
Value* rsqrt(IrBuilder& ir, Value* x) {
  if (is_single(x)) return ir.CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_f, {x});
  Value* const seed = ir.CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_d, {x});
  Value* const defect =
      finite_defect(ir, ir.CreateFMA(ir.CreateFNeg(ir.CreateFMul(x, seed)), seed, number(x, 1)));
  return ir.CreateFMA(ir.CreateFMul(seed, defect), ir.CreateFMA(defect, number(x, 0.375), number(x, 0.5)),
                      seed);
}

Value* exp2(IrBuilder& ir, Value* x) {
  return is_single(x) ? estimate_exp2(ir, x) : exp2_of_each(ir, x).front();
}

std::vector<Value*> exp2_of_each(IrBuilder& ir, llvm::ArrayRef<Value*> arguments) {
  // Adding this rounds to a whole number, which is then in the low word.
  Value* const rounder = number(ir.getDoubleTy(), 0x1.8p52);
  // LLVM would make an integer instruction of its own fabs, whereas this one is free.
  auto* const magnitude = llvm::InlineAsm::get(
      llvm::FunctionType::get(ir.getFloatTy(), {ir.getFloatTy()}, false), "abs.f32 $0, $1;", "=f,f", false);
  Value* const limit = number(ir.getFloatTy(), std::bit_cast<float>(high_word_of(exponent_bias - 2)));
  std::vector<Value*> wholes, factors, results;
  Value* is_any_extreme = ir.getFalse();
  for (Value* x : arguments) {
    Value* const shifted = ir.CreateFAdd(x, rounder);
    wholes.push_back(low_word(ir, shifted));
    ir.CreateStore(exp2_of_fraction(ir, ir.CreateFSub(x, ir.CreateFSub(shifted, rounder))),
                   factors.emplace_back(new_slot(ir, x->getType())));
    is_any_extreme = ir.CreateOr(ir.CreateFCmpUGE(ir.CreateCall(magnitude, {high_word_as_f32(ir, x)}), limit),
                                 is_any_extreme);
  }
  const auto load = [&](Value* factor) { return ir.CreateLoad(ir.getDoubleTy(), factor); };
  // The branch undoes the scaling beforehand, which spares the other path a copy.
  branch(ir, is_any_extreme, [&] {
    for (const auto& [x, factor, whole] : llvm::zip(arguments, factors, wholes))
      ir.CreateStore(times_power_of_2(ir, exp2_at_extremes(ir, x, load(factor), whole), ir.CreateNeg(whole)),
                     factor);
  });
  for (const auto& [factor, whole] : llvm::zip(factors, wholes))
    results.push_back(times_power_of_2(ir, load(factor), whole));
  return results;
}

// With x = m·2^e and m between √½ and √2, log(m) = 2·atanh(s) for s = (m - 1)/(m + 1). The series of
// (atanh(s) - s)/s³ in s² is economised to an error of 5e-18 in the result.
Value* logarithm(IrBuilder& ir, kernel::Op op, Value* x) {
  constexpr double coefficients[] = {0x1.5555555555558p-2, 0x1.999999999527ep-3, 0x1.2492492dfb1eap-3,
                                     0x1.c71c62da30b67p-4, 0x1.7462b79b52148p-4, 0x1.39fe065f9a7c5p-4,
                                     0x1.2b5c54b79ebe5p-4};
  constexpr int subnormal_digits = 52;
  constexpr std::uint32_t least_normal = high_word_of(0x1p-1022), infinity = high_word_of(INFINITY);
  Value* const is_unusual = ir.CreateICmpUGE(ir.CreateSub(high_word(ir, x), ir.getInt32(least_normal)),
                                             ir.getInt32(infinity - least_normal));
  Value* const offset = new_slot(ir, ir.getFloatTy());  // of the exponent
  const auto single = [&](double value) { return number(ir.getFloatTy(), value); };
  ir.CreateStore(single(0), offset);
  Value* const normal = replaced_if(ir, is_unusual, x, [&] {
    Value* const if_positive =
        ir.CreateSelect(ir.CreateFCmpOLT(x, number(x, 1)), single(-subnormal_digits), single(INFINITY));
    Value* const otherwise =
        ir.CreateSelect(ir.CreateFCmpOEQ(x, number(x, 0)), single(-INFINITY), single(NAN));
    ir.CreateStore(ir.CreateSelect(ir.CreateFCmpOGT(x, number(x, 0)), if_positive, otherwise), offset);
    return ir.CreateFMul(x, number(x, std::ldexp(1, subnormal_digits)));
  });
  Value* const whole =
      ir.CreateAShr(ir.CreateSub(high_word(ir, normal), ir.getInt32(high_word_of(std::numbers::sqrt2 / 2))),
                    exponent_shift);
  Value* const exponent = ir.CreateFPExt(
      ir.CreateFAdd(ir.CreateSIToFP(whole, ir.getFloatTy()), ir.CreateLoad(ir.getFloatTy(), offset)),
      x->getType());
  Value* const mantissa = times_power_of_2(ir, normal, ir.CreateNeg(whole));

  Value *const above = ir.CreateFSub(mantissa, number(x, 1)), *const below =
                                                                  ir.CreateFAdd(mantissa, number(x, 1));
  Value* const seed = estimate_reciprocal(ir, below);
  Value* const s = ir.CreateFMul(
      above, refined_reciprocal(ir, seed, ir.CreateFMA(ir.CreateFNeg(below), seed, number(x, 1))));
  // 2s = above - s·above, which leaves the rounding of s in a smaller term.
  Value* const square = ir.CreateFMul(s, s);
  Value* const rest =
      ir.CreateFMA(ir.CreateFAdd(square, square), polynomial(ir, coefficients, square), ir.CreateFNeg(above));
  Value* const of_mantissa = ir.CreateFMA(s, rest, above);
  return op == kernel::Op::log2 ? ir.CreateFMA(of_mantissa, number(x, std::numbers::log2e), exponent)
                                : ir.CreateFMA(exponent, number(x, std::numbers::ln2), of_mantissa);
}

// For f64 the hardware has no such instruction, and ptxas spends eight on it. A plain choice takes four, or
// three where an operand is known to be a number, as in a bound or a running maximum.
Value* extreme(IrBuilder& ir, kernel::Op op, Value* a, Value* b) {
  const bool is_min = op == kernel::Op::min;
  if (is_known_number(a)) std::swap(a, b);
  if (is_single(a)) return is_min ? ir.CreateMinNum(a, b) : ir.CreateMaxNum(a, b);
  Value* const is_beyond = is_min ? ir.CreateFCmpOLT(a, b) : ir.CreateFCmpOGT(a, b);
  if (!is_known_number(b)) return ir.CreateSelect(ir.CreateOr(is_beyond, ir.CreateFCmpUNO(b, b)), a, b);
  Value* const result = ir.CreateSelect(is_beyond, a, b);
  if (auto* const instruction = llvm::dyn_cast<llvm::Instruction>(result))
    instruction->setMetadata("number", llvm::MDNode::get(ir.getContext(), {}));
  return result;
}

}  // namespace odec::codegen::gpu
