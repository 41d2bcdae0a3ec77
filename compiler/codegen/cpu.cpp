// x86-64 and AArch64 processors: a group is one or more SIMD vectors, and the mathematics comes from SLEEF.
#include <fmt/format.h>
#include <llvm/Analysis/VectorUtils.h>

#include <numbers>

#include "compiler/codegen/backend.h"
#include "compiler/codegen/bytecode.h"
#include "compiler/codegen/bytecode_writer.h"
#include "compiler/codegen/emitter.h"
#include "compiler/codegen/lane_memory.h"
#include "compiler/codegen/link.h"
#include "compiler/codegen/long_blocks.h"
#include "compiler/support/errors.h"
#include "runtime/platform/instruction_sets.h"

namespace odec::codegen {
namespace {

using kernel::Op;
using llvm::Value;
using platform::InstructionSet;
namespace Intrinsic = llvm::Intrinsic;

// SLEEF names a function by its error bound in tenths of a unit in the last place, unless it only rounds.
std::string sleef_accuracy(Op op) {
  if (traits(op).continuity == symbolic::Continuity::jump) return "";
  return fmt::format("u{:.0f}", 10 * traits(op).ulps);
}

Value* number(Value* like, double value) { return llvm::ConstantFP::get(like->getType(), value); }

class CpuTarget final : public Target {
 public:
  CpuTarget(const InstructionSet& isa, int lanes, const Target* loop_vectors = nullptr)
      : isa_(isa), lanes_(lanes), loop_vectors_(loop_vectors) {}

  int lanes() const override { return lanes_; }
  bool is_vectorised() const override { return !loop_vectors_ && has_vectors(); }
  const Target* loop_vectors() const override { return loop_vectors_; }
  std::int64_t local_memory_limit() const override { return (1 << 20) / lanes_; }
  Value* local_memory(IrBuilder& ir, std::int64_t bytes) const override {
    llvm::AllocaInst* const stack = new_slot(ir, llvm::ArrayType::get(ir.getInt8Ty(), bytes));
    stack->setAlignment(llvm::Align(isa_.vector_bits / 8));
    return stack;
  }
  unsigned device_address_space() const override { return 0; }

  llvm::Function* declare_kernel(llvm::Module& module, const kernel::Kernel& kernel) const override {
    IrBuilder ir(module.getContext());
    auto* const type = llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy(), ir.getInt32Ty()}, false);
    auto* const function =
        llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, kernel.name, module);
    function->addParamAttr(0, llvm::Attribute::NoAlias);
    function->addParamAttr(0, llvm::Attribute::ReadOnly);
    function->addDereferenceableParamAttr(0, kernel.argument_bytes);
    return function;
  }

  void configure(llvm::Function& function) const override {
    function.setDoesNotThrow();
    // Otherwise each spilled vector straddles two cache lines.
    function.addFnAttr(
        llvm::Attribute::getWithStackAlignment(function.getContext(), llvm::Align(isa_.vector_bits / 8)));
    function.addFnAttr("prefer-vector-width", std::to_string(isa_.vector_bits));
    function.addFnAttr("min-legal-vector-width", std::to_string(isa_.vector_bits));
  }

  Value* group_index(IrBuilder& ir) const override { return ir.GetInsertBlock()->getParent()->getArg(1); }
  Value* lane_index(IrBuilder& ir) const override {
    if (!is_vectorised()) return ir.getInt32(0);
    return ir.CreateStepVector(llvm::FixedVectorType::get(ir.getInt32Ty(), lanes_));
  }

  Value* count_lanes(IrBuilder& ir, Value* condition) const override {
    if (!is_vectorised()) return ir.CreateZExt(condition, ir.getInt32Ty());
    return ir.CreateZExtOrTrunc(ir.CreateUnaryIntrinsic(Intrinsic::ctpop, mask_bits(ir, condition)),
                                ir.getInt32Ty());
  }

  // A prefix sum by doubling.
  Value* lanes_before(IrBuilder& ir, Value* condition) const override {
    if (!is_vectorised()) return ir.getInt32(0);
    Value* const own = ir.CreateZExt(condition, condition->getType()->getWithNewBitWidth(32));
    Value* sums = own;
    for (int distance = 1; distance < lanes_; distance *= 2) {
      const auto moved_up = llvm::createSequentialMask(lanes_ - distance, lanes_, 0);
      sums = ir.CreateAdd(
          sums, ir.CreateShuffleVector(llvm::Constant::getNullValue(own->getType()), sums, moved_up));
    }
    return ir.CreateSub(sums, own);
  }

  Value* in_one_lane(IrBuilder& /*ir*/, llvm::function_ref<Value*()> once) const override { return once(); }

  Value* function(IrBuilder& ir, Op op, llvm::ArrayRef<Value*> operands) const override {
    Value* const x = operands.front();
    if (op == Op::fma) return multiply_add(ir, x, operands[1], operands[2]);
    if (op == Op::reciprocal) return ir.CreateFDiv(number(x, 1), x);
    if (op == Op::rsqrt) return ir.CreateFDiv(number(x, 1), ir.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
    if (isa_.has_fma_and_rounding && (op == Op::floor || op == Op::ceil))
      return ir.CreateUnaryIntrinsic(op == Op::floor ? Intrinsic::floor : Intrinsic::ceil, x);
    if (op == Op::sinpi || op == Op::cospi) return wave(ir, op, x);
    if (op == Op::asinh || op == Op::acosh) return inverse_hyperbolic(ir, op, x);
    return call_sleef(ir, op, operands);
  }

  // The bits of a float, read as an integer, are a scaled logarithm but for a bow within each octave, which a
  // parabola takes out.
  Value* estimate(IrBuilder& ir, kernel::Opcode code, Value* x) const override {
    if (code == kernel::Opcode::estimate_reciprocal) return ir.CreateFDiv(number(x, 1), x);
    constexpr double one_octave = 1 << 23, bias = 127, bow = 0.344;
    llvm::Type* const bits = x->getType()->getWithNewType(ir.getInt32Ty());
    const auto with_bow = [&](Value* straight, Value* fraction, double height) {
      return multiply_add(ir, multiply_add(ir, fraction, number(x, -height), number(x, height)), fraction,
                          straight);
    };
    const auto fraction_of = [&](Value* integer) {
      Value* const mantissa = ir.CreateSIToFP(ir.CreateAnd(integer, (1 << 23) - 1), x->getType());
      return ir.CreateFMul(mantissa, number(x, 1 / one_octave));
    };
    if (code == kernel::Opcode::estimate_log2) {
      Value* const integer = ir.CreateAnd(ir.CreateBitCast(x, bits), 0x7fffffff);
      Value* const scaled = ir.CreateSIToFP(integer, x->getType());
      return with_bow(multiply_add(ir, scaled, number(x, 1 / one_octave), number(x, -bias)),
                      fraction_of(integer), bow);
    }
    const auto to_integer = [&](Value* real) { return ir.CreateFreeze(ir.CreateFPToSI(real, bits)); };
    Value* const bounded = ir.CreateMinNum(ir.CreateMaxNum(x, number(x, 1 - bias)), number(x, bias));
    Value* const straight = multiply_add(ir, bounded, number(x, one_octave), number(x, bias * one_octave));
    return ir.CreateBitCast(
        to_integer(with_bow(straight, fraction_of(to_integer(straight)), -bow * one_octave)), x->getType());
  }

 private:
  bool has_vectors() const { return isa_.vector_bits > 64; }

  Value* multiply_add(IrBuilder& ir, Value* a, Value* b, Value* c) const {
    return isa_.has_fma_and_rounding ? ir.CreateFMA(a, b, c) : ir.CreateFAdd(ir.CreateFMul(a, b), c);
  }

  // SLEEF has sinpi and cospi only correctly rounded, at three times the cost of its sine.
  Value* wave(IrBuilder& ir, Op op, Value* x) const {
    const auto floor = [&](Value* value) { return function(ir, Op::floor, {value}); };
    Value* const half = number(x, 0.5);
    Value* const half_turns = floor(op == Op::sinpi ? ir.CreateFAdd(x, half) : x);
    Value* const rest = ir.CreateFSub(x, half_turns);
    Value* const is_even =
        ir.CreateFCmpOEQ(floor(ir.CreateFMul(half_turns, half)), ir.CreateFMul(half_turns, half));
    Value* const scale = ir.CreateSelect(is_even, number(x, std::numbers::pi), number(x, -std::numbers::pi));
    return call_sleef(ir, Op::sin,
                      {ir.CreateFMul(op == Op::sinpi ? rest : ir.CreateFSub(half, rest), scale)});
  }

  // SLEEF's overflow where x² does. There both are log(2x), which is twice their value at sqrt(x/2).
  Value* inverse_hyperbolic(IrBuilder& ir, Op op, Value* x) const {
    Value* const size = ir.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    Value* const is_large = ir.CreateFCmpOLT(number(x, 0x1p60), size);
    Value* const root = ir.CreateUnaryIntrinsic(Intrinsic::sqrt, ir.CreateFMul(size, number(x, 0.5)));
    Value* const value = call_sleef(ir, op, {ir.CreateSelect(is_large, ir.CreateCopySign(root, x), x)});
    return ir.CreateSelect(is_large, ir.CreateFAdd(value, value), value);
  }

  // Cuts or pads the operands to the processor's vectors. A uniform value goes through the same function as
  // any other, so that it has the same bits.
  Value* call_sleef(IrBuilder& ir, Op op, llvm::ArrayRef<Value*> operands) const {
    llvm::Type* const scalar = operands.front()->getType()->getScalarType();
    const bool is_uniform = operands.front()->getType() == scalar;
    const int width = has_vectors() ? isa_.vector_bits / static_cast<int>(scalar->getScalarSizeInBits()) : 1;
    llvm::Type* const vector = has_vectors() ? llvm::FixedVectorType::get(scalar, width) : scalar;
    // In SLEEF's ordinary functions, one lane's large argument changes the last bits of the others.
    const std::string name =
        fmt::format("Sleef_{}inz_{}{}{}_{}{}", isa_.has_fma_and_rounding ? 'f' : 'c', info(op).c_name(),
                    scalar->isFloatTy() ? "f" : "d", width, sleef_accuracy(op), isa_.sleef_suffix);
    llvm::FunctionCallee callee = ir.GetInsertBlock()->getModule()->getOrInsertFunction(
        name, llvm::FunctionType::get(vector, std::vector(operands.size(), vector), false));
    auto* const declaration = llvm::cast<llvm::Function>(callee.getCallee());
    declaration->setDoesNotAccessMemory();
    declaration->setDoesNotThrow();
    declaration->setWillReturn();
    declaration->addFnAttr(llvm::Attribute::NonLazyBind);
    if (!has_vectors()) return ir.CreateCall(callee, operands);

    std::vector<Value*> pieces;
    for (int first = 0; first < (is_uniform ? 1 : lanes_); first += width) {
      llvm::SmallVector<int> chosen(width);
      for (int i = 0; i < width; ++i) chosen[i] = (first + i) % lanes_;
      llvm::SmallVector<Value*, 2> piece;
      for (Value* operand : operands)
        piece.push_back(is_uniform ? ir.CreateVectorSplat(width, operand)
                                   : ir.CreateShuffleVector(operand, chosen));
      pieces.push_back(ir.CreateCall(callee, piece));
    }
    if (is_uniform) return ir.CreateExtractElement(pieces.front(), ir.getInt32(0));
    Value* const joined = pieces.size() == 1 ? pieces.front() : llvm::concatenateVectors(ir, pieces);
    return ir.CreateShuffleVector(joined, llvm::createSequentialMask(0, lanes_, 0));
  }

  const InstructionSet& isa_;
  int lanes_;
  const Target* loop_vectors_;
};

const InstructionSet& instruction_set(std::string_view name) {
  const InstructionSet* const isa = platform::find_instruction_set(name);
  ensure(isa != nullptr, "an instruction set that the job should have refused");
  return *isa;
}

}  // namespace

// SLEEF's scalar functions have the bits of its vector ones.
std::optional<MachineCode> compile_to_bytecode(std::span<const kernel::Kernel> kernels,
                                               std::string_view isa_name) {
  InstructionSet isa = instruction_set(isa_name);
  isa.vector_bits = 64;
  isa.sleef_suffix = isa.has_fma_and_rounding ? "purecfma" : "purec";
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("odec", context);
  MachineCode code{.lanes = 1};
  for (const kernel::Kernel& kernel : kernels)
    code.workspace_bytes = std::max(code.workspace_bytes, emit_kernel(module, kernel, CpuTarget(isa, 1)));
  const std::optional<abi::Bytecode> bytecode = write_bytecode(module);
  if (!bytecode) return std::nullopt;
  code.bytes = to_bytes(*bytecode);
  return code;
}

MachineCode compile_for_cpu(std::span<const kernel::Kernel> kernels, const CpuOptions& options) {
  const InstructionSet* const isa = &instruction_set(options.isa);
  MachineCode code;
  {
    Backend backend(fmt::format("{}-unknown-linux-gnu", isa->architecture), isa->processor, "");
    const CpuTarget loop_vectors(*isa, kernel::loop_vector_length);
    const int lanes = options.vectors * isa->vector_bits / (8 * size_in_bytes(options.element));
    backend.emit(kernels, lanes > 0 ? CpuTarget(*isa, lanes) : CpuTarget(*isa, 1, &loop_vectors));
    backend.optimise("function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)");
    split_long_blocks(backend.module());
    code = backend.finish(options.format);
  }
  if (options.format == OutputFormat::loadable)
    with_exclusive_llvm([&] { code.bytes = link_shared_library(code.bytes); });
  return code;
}

}  // namespace odec::codegen
