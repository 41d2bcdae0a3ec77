#include "compiler/codegen/gpu_scalings.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>

#include "compiler/codegen/target.h"

namespace odec::codegen::gpu {
namespace {

using llvm::Value;
namespace pattern = llvm::PatternMatch;

bool is_fma(Value* x, Value*& a, Value*& b, Value*& c) {
  using pattern::m_Value;
  return match(x, pattern::m_Intrinsic<llvm::Intrinsic::fma>(m_Value(a), m_Value(b), m_Value(c)));
}

Value* scaled_for_free(IrBuilder& ir, Value* x, double factor, unsigned uses = 1);

// Changes the two factors of a product, or tells that this would cost an instruction.
bool scale_factors(IrBuilder& ir, Value*& a, Value*& b, double factor) {
  for (Value** each : {&b, &a}) {
    Value* const scaled = scaled_for_free(ir, *each, factor);
    if (!scaled) continue;
    *each = scaled;
    return true;
  }
  const bool is_negative = match(a, pattern::m_FNeg(pattern::m_Specific(b)));
  Value* const root = (a == b || is_negative) && factor == 0.25 ? scaled_for_free(ir, b, 0.5, 2) : nullptr;
  if (!root) return false;
  a = is_negative ? ir.CreateFNeg(root) : root;
  b = root;
  return true;
}

// A replacement for all the `uses` of x, or null.
Value* scaled_for_free(IrBuilder& ir, Value* x, double factor, unsigned uses) {
  if (const auto* literal = llvm::dyn_cast<llvm::ConstantFP>(x)) {
    auto* const product = llvm::cast<llvm::ConstantFP>(
        llvm::ConstantFP::get(x->getType(), literal->getValue().convertToDouble() * factor));
    return product->getValue().isNormal() ? product : nullptr;
  }
  if (!x->hasNUses(uses)) return nullptr;
  Value *a = nullptr, *b = nullptr, *c = nullptr;
  using pattern::m_Value;
  if (match(x, pattern::m_FNeg(m_Value(a)))) return scaled_for_free(ir, a, -factor);
  if (match(x, pattern::m_FMul(m_Value(a), m_Value(b))))
    return scale_factors(ir, a, b, factor) ? ir.CreateFMul(a, b) : nullptr;

  const auto literal = pattern::m_CombineAnd(pattern::m_ConstantFP(), m_Value(c));
  const bool adds = match(x, pattern::m_FAdd(m_Value(a), literal));
  if (adds || match(x, pattern::m_FSub(literal, m_Value(a))))
    b = llvm::ConstantFP::get(x->getType(), adds ? 1 : -1);
  else if (!is_fma(x, a, b, c) || !llvm::isa<llvm::ConstantFP>(c))
    return nullptr;
  c = scaled_for_free(ir, c, factor);
  return c && scale_factors(ir, a, b, factor) ? ir.CreateFMA(a, b, c) : nullptr;
}

// What `user` computes from `product`, which is x times `factor`, but without it. Null if that costs more.
Value* absorbed_by(IrBuilder& ir, llvm::Instruction& user, const Value& product, Value* x, double factor) {
  Value *a = nullptr, *b = nullptr, *c = nullptr;
  const auto own = pattern::m_Specific(&product);
  const auto literal = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  if (match(&user, pattern::m_c_FAdd(own, pattern::m_Value(c)))) return ir.CreateFMA(x, literal(factor), c);
  if (match(&user, pattern::m_FSub(own, pattern::m_Value(c))))
    return ir.CreateFMA(x, literal(factor), ir.CreateFNeg(c));
  const bool multiplies = match(&user, pattern::m_FMul(pattern::m_Value(a), pattern::m_Value(b)));
  if (!multiplies && (!is_fma(&user, a, b, c) || c == &product)) return nullptr;
  Value* const other = scaled_for_free(ir, a == &product ? b : a, factor);
  if (!other) return nullptr;
  return multiplies ? ir.CreateFMul(x, other) : ir.CreateFMA(x, other, c);
}

void absorb(llvm::Instruction& product) {
  Value* x = nullptr;
  const llvm::APFloat* literal = nullptr;
  if (!match(&product, pattern::m_FMul(pattern::m_Value(x), pattern::m_APFloat(literal)))) return;
  const double factor = literal->convertToDouble();
  if (std::abs(factor) != 0.25) return;
  IrBuilder ir(&product);
  if (Value* const scaled = scaled_for_free(ir, x, factor)) return product.replaceAllUsesWith(scaled);
  if (!product.hasOneUse()) return;
  llvm::Instruction& user = *product.user_back();
  ir.SetInsertPoint(&user);
  if (Value* const result = absorbed_by(ir, user, product, x, factor)) user.replaceAllUsesWith(result);
}

}  // namespace

void absorb_quarters(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : instructions(function)) absorb(instruction);
}

}  // namespace odec::codegen::gpu
