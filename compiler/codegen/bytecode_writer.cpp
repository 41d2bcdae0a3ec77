#include "compiler/codegen/bytecode_writer.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cstring>
#include <utility>

namespace odec::codegen {
namespace {

using abi::Bytecode;
using Code = Bytecode::Code;
using Llvm = llvm::Instruction;

struct LacksInstruction {};

Bytecode::Type bytecode_type(const llvm::Type* type) {
  using enum Bytecode::Type;
  if (type->isDoubleTy()) return f64;
  if (type->isFloatTy()) return f32;
  if (type->isPointerTy() || type->isIntegerTy(64)) return i64;
  if (type->isIntegerTy(32)) return i32;
  if (type->isIntegerTy(1) || type->isIntegerTy(8)) return i8;
  throw LacksInstruction();
}

Code comparison_code(const llvm::CmpInst& comparison) {
  using enum llvm::CmpInst::Predicate;
  switch (comparison.getPredicate()) {
    case FCMP_OLT:
    case ICMP_SLT: return Code::less;
    case FCMP_OLE:
    case ICMP_SLE: return Code::less_equal;
    case FCMP_OEQ:
    case ICMP_EQ: return Code::equal;
    case FCMP_UNE:
    case ICMP_NE: return Code::not_equal;
    default: throw LacksInstruction();
  }
}

Code intrinsic_code(llvm::Intrinsic::ID intrinsic) {
  switch (intrinsic) {
    case llvm::Intrinsic::fma: return Code::fma;
    case llvm::Intrinsic::fabs: return Code::abs;
    case llvm::Intrinsic::sqrt: return Code::sqrt;
    case llvm::Intrinsic::floor: return Code::floor;
    case llvm::Intrinsic::ceil: return Code::ceil;
    case llvm::Intrinsic::minnum:
    case llvm::Intrinsic::smin: return Code::min;
    case llvm::Intrinsic::maxnum:
    case llvm::Intrinsic::smax: return Code::max;
    default: throw LacksInstruction();
  }
}

Code conversion_code(const llvm::CastInst& cast) {
  constexpr Code codes[] = {Code::to_i32, Code::to_i32, Code::to_i64, Code::to_f32, Code::to_f64};
  // With a sign, true would be -1.
  if (cast.getSrcTy()->isIntegerTy(1)) throw LacksInstruction();
  return codes[static_cast<int>(bytecode_type(cast.getDestTy()))];
}

// Of an instruction whose operands are its own, in their order.
Code arithmetic_code(const Llvm& instruction) {
  switch (instruction.getOpcode()) {
    case Llvm::Select: return Code::select;
    case Llvm::FNeg: return Code::negate;
    case Llvm::Add:
    case Llvm::FAdd: return Code::add;
    case Llvm::Sub:
    case Llvm::FSub: return Code::subtract;
    case Llvm::Mul:
    case Llvm::FMul: return Code::multiply;
    case Llvm::SDiv:
    case Llvm::FDiv: return Code::divide;
    case Llvm::SRem: return Code::remainder;
    case Llvm::And: return Code::bit_and;
    case Llvm::Or: return Code::bit_or;
    case Llvm::Xor: return Code::bit_xor;
    case Llvm::Shl: return Code::shift_left;
    case Llvm::LShr: return Code::shift_right;
    case Llvm::ICmp:
    case Llvm::FCmp: return comparison_code(llvm::cast<llvm::CmpInst>(instruction));
    case Llvm::ZExt: return Code::zero_extend;
    case Llvm::SExt:
    case Llvm::SIToFP:
    case Llvm::FPToSI:
    case Llvm::FPExt:
    case Llvm::FPTrunc: return conversion_code(llvm::cast<llvm::CastInst>(instruction));
    case Llvm::Call: return intrinsic_code(llvm::cast<llvm::CallInst>(instruction).getIntrinsicID());
    default: throw LacksInstruction();
  }
}

Bytecode::Symbol symbol_of(const llvm::Function& function) {
  Bytecode::Symbol symbol;
  std::string_view(function.getName()).copy(symbol.name.data(), symbol.name.size() - 1);
  return symbol;
}

class BytecodeWriter {
 public:
  explicit BytecodeWriter(llvm::Module& module) : layout_(module.getDataLayout()) {
    code_.variable_bytes = -Bytecode::group;
    add_constant(0);
    const unsigned instructions = module.getInstructionCount();
    locations_.reserve(instructions);
    code_.operations.reserve(instructions);
    for (const llvm::Function& function : module) declare(function);
    for (const llvm::Function& function : module) {
      if (function.isDeclaration()) continue;
      // In this order a value comes before its uses.
      for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) write(*block);
    }
    for (const auto& [operation, taken, otherwise] : jumps_) {
      code_.operations[operation].b = starts_.at(taken);
      code_.operations[operation].c = starts_.at(otherwise);
    }
    for (Bytecode::Symbol& kernel : code_.kernels)
      kernel.operation = starts_.at(&module.getFunction(kernel.name.data())->getEntryBlock());
  }

  Bytecode finish() && { return std::move(code_); }

 private:
  static constexpr std::int32_t zero = 0;  // the place of the first constant

  // A value is what its place holds. A pointer is that plus an offset, and plus the i32 in the place `index`
  // times a stride, which loads and stores add for free.
  struct Location {
    std::int32_t place = 0;
    std::int32_t offset = 0;
    std::int32_t index = zero;
    std::int32_t stride = 0;
  };
  struct Jump {
    size_t operation;
    const llvm::BasicBlock *taken, *otherwise;
  };

  std::int32_t new_place(std::uint64_t bytes = 8) {
    code_.variable_bytes += static_cast<std::int64_t>(llvm::alignTo(bytes, 8));
    return static_cast<std::int32_t>(-code_.variable_bytes);
  }

  std::int32_t add_constant(const void* data, size_t bytes) {
    const size_t first = code_.constants.size();
    code_.constants.resize(first + llvm::divideCeil(bytes, 8));
    if (data) std::memcpy(&code_.constants[first], data, bytes);
    return static_cast<std::int32_t>(8 * first);
  }
  std::int32_t add_constant(std::uint64_t bits) { return add_constant(&bits, sizeof bits); }

  // Nothing recurses, so a routine's arguments and its way back have places like any value.
  void declare(const llvm::Function& function) {
    if (function.isIntrinsic()) return;
    if (function.isDeclaration()) {
      locations_[&function] = {static_cast<std::int32_t>(code_.imports.size())};
      code_.imports.push_back(symbol_of(function));
    } else if (function.hasLocalLinkage()) {
      locations_[&function] = {new_place()};
      for (const llvm::Argument& argument : function.args()) locations_[&argument] = {new_place()};
    } else {
      code_.kernels.push_back(symbol_of(function));
      locations_[function.getArg(0)] = {Bytecode::arguments};
      locations_[function.getArg(1)] = {Bytecode::group};
    }
  }

  Location locate_constant(const llvm::Value* value) {
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value))
      return {add_constant(integer->getZExtValue())};
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value))
      return {add_constant(real->getValue().bitcastToAPInt().getZExtValue())};
    if (llvm::isa<llvm::UndefValue>(value)) return {add_constant(0)};
    const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(value);
    if (!table) throw LacksInstruction();
    const auto* entries = llvm::dyn_cast<llvm::ConstantDataArray>(table->getInitializer());
    if (!entries && !table->getInitializer()->isNullValue()) throw LacksInstruction();
    return {Bytecode::origin, add_constant(entries ? entries->getRawDataValues().data() : nullptr,
                                           layout_.getTypeAllocSize(table->getValueType()))};
  }

  Location locate(const llvm::Value* value) {
    if (const auto known = locations_.find(value); known != locations_.end()) return known->second;
    if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(value)) return element_of(*element);
    const Location constant = locate_constant(value);
    return locations_[value] = constant;
  }

  Location without_index(const Location& pointer) {
    if (pointer.index == zero) return pointer;
    return {compute(Code::element, Bytecode::Type::i32, pointer.place, pointer.index, pointer.stride),
            pointer.offset};
  }

  std::int32_t place_of(const llvm::Value* value) {
    const Location whole = without_index(locate(value));
    return whole.offset == 0
               ? whole.place
               : compute(Code::add, Bytecode::Type::i64, whole.place, add_constant(whole.offset));
  }

  std::int32_t compute(Code code, Bytecode::Type type, std::int32_t a, std::int32_t b = 0,
                       std::int32_t c = 0) {
    return code_.operations.emplace_back(code, type, 0, new_place(), a, b, c).result;
  }
  std::int32_t compute(Code code, const llvm::Type* type, std::int32_t a, std::int32_t b = 0,
                       std::int32_t c = 0) {
    return compute(code, bytecode_type(type), a, b, c);
  }

  void end_block(Code code, std::int32_t a = 0) {
    const auto length = static_cast<std::int32_t>(code_.operations.size() + 1 - block_start_);
    code_.operations.push_back({.code = code, .type = Bytecode::Type::i8, .result = length, .a = a});
    block_start_ = code_.operations.size();
  }

  Location element_of(const llvm::GEPOperator& element) {
    Location address = locate(element.getPointerOperand());
    for (auto index = gep_type_begin(element); index != gep_type_end(element); ++index) {
      const auto stride = static_cast<std::int32_t>(index.getSequentialElementStride(layout_));
      const llvm::Value* const number = index.getOperand();
      const auto* const constant = llvm::dyn_cast<llvm::ConstantInt>(number);
      if (constant && llvm::isInt<28>(constant->getSExtValue() * stride))
        address.offset += static_cast<std::int32_t>(constant->getSExtValue() * stride);
      else if (address.index == zero && number->getType()->isIntegerTy(32))
        address = {address.place, address.offset, place_of(number), stride};
      else
        address.place = compute(Code::element, number->getType(), address.place, place_of(number), stride);
    }
    return address;
  }

  Location access(Code code, llvm::Type* type, const llvm::Value* pointer, std::int32_t value) {
    Location at = locate(pointer);
    if (std::cmp_not_equal(at.stride, layout_.getTypeAllocSize(type).getFixedValue())) at = without_index(at);
    code_.operations.emplace_back(code, bytecode_type(type), 0, value, at.place, at.index, at.offset);
    return {value};
  }

  Location call(const llvm::CallInst& call) {
    const llvm::Function& callee = *call.getCalledFunction();
    if (callee.isDeclaration()) {
      const std::int32_t a = place_of(call.getArgOperand(0)),
                         b = place_of(call.getArgOperand(call.arg_size() - 1));
      const Code code = call.arg_size() == 1 ? Code::unary_import : Code::binary_import;
      return {compute(code, call.getType(), a, b, locate(&callee).place)};
    }
    if (!call.getType()->isVoidTy()) throw LacksInstruction();
    for (const llvm::Argument& argument : callee.args()) {
      compute(Code::copy, argument.getType(), place_of(call.getArgOperand(argument.getArgNo())));
      code_.operations.back().result = locate(&argument).place;
    }
    jumps_.push_back({code_.operations.size(), &callee.getEntryBlock(), &callee.getEntryBlock()});
    end_block(Code::call, locate(&callee).place);
    return {};
  }

  Location copy_sign(const llvm::CallInst& call) {
    const unsigned bits = call.getType()->getScalarSizeInBits();
    const llvm::Type* const integer = llvm::IntegerType::get(call.getContext(), bits);
    const std::int32_t size = compute(Code::abs, call.getType(), place_of(call.getArgOperand(0)));
    const std::int32_t sign =
        compute(Code::bit_and, integer, place_of(call.getArgOperand(1)), add_constant(1ULL << (bits - 1)));
    return {compute(Code::bit_or, integer, size, sign)};
  }

  Location arithmetic(const Llvm& instruction) {
    const Code code = arithmetic_code(instruction);
    const unsigned count = instruction.getNumOperands() - (llvm::isa<llvm::CallInst>(instruction) ? 1 : 0);
    std::array<std::int32_t, 3> operands{};
    for (unsigned i = 0; i < count; ++i) operands.at(i) = place_of(instruction.getOperand(i));
    return {
        compute(code, instruction.getOperand(count - 1)->getType(), operands[0], operands[1], operands[2])};
  }

  Location write(const Llvm& instruction) {
    const auto operand = [&](unsigned i) { return instruction.getOperand(i); };
    switch (instruction.getOpcode()) {
      case Llvm::Alloca:
        return {Bytecode::origin, new_place(layout_.getTypeAllocSize(
                                      llvm::cast<llvm::AllocaInst>(instruction).getAllocatedType()))};
      case Llvm::GetElementPtr: return element_of(llvm::cast<llvm::GEPOperator>(instruction));
      case Llvm::Load: return access(Code::load, instruction.getType(), operand(0), new_place());
      case Llvm::Store: return access(Code::store, operand(0)->getType(), operand(1), place_of(operand(0)));
      case Llvm::AtomicRMW:
        if (llvm::cast<llvm::AtomicRMWInst>(instruction).getOperation() != llvm::AtomicRMWInst::Add) break;
        return {compute(Code::atomic_add, instruction.getType(), place_of(operand(0)), place_of(operand(1)))};
      // The low bytes come first.
      case Llvm::Trunc:
        if (instruction.getType()->isIntegerTy(1)) break;
        [[fallthrough]];
      case Llvm::BitCast:
      case Llvm::IntToPtr:
      case Llvm::Freeze: return locate(operand(0));
      case Llvm::Call: {
        const auto& called = llvm::cast<llvm::CallInst>(instruction);
        if (called.getIntrinsicID() == llvm::Intrinsic::copysign) return copy_sign(called);
        if (called.getIntrinsicID() == llvm::Intrinsic::not_intrinsic) return call(called);
        break;
      }
      default: break;
    }
    return arithmetic(instruction);
  }

  void write(const llvm::BasicBlock& block) {
    starts_[&block] = static_cast<std::int32_t>(code_.operations.size());
    for (const Llvm& instruction : block) {
      if (instruction.isTerminator()) break;
      const Location location = write(instruction);
      if (!instruction.use_empty()) locations_[&instruction] = location;
    }
    const Llvm* const last = block.getTerminator();
    if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(last)) {
      const std::int32_t condition = place_of(
          branch->isConditional() ? branch->getCondition() : llvm::ConstantInt::getTrue(block.getContext()));
      jumps_.push_back({code_.operations.size(), branch->getSuccessor(0),
                        branch->getSuccessor(branch->getNumSuccessors() - 1)});
      return end_block(Code::branch, condition);
    }
    if (!llvm::isa<llvm::ReturnInst>(last)) throw LacksInstruction();
    block.getParent()->hasLocalLinkage() ? end_block(Code::go_back, locate(block.getParent()).place)
                                         : end_block(Code::finish);
  }

  const llvm::DataLayout& layout_;
  Bytecode code_;
  llvm::DenseMap<const llvm::Value*, Location>
      locations_;  // for an import, its number; for a routine, its way back
  llvm::DenseMap<const llvm::BasicBlock*, std::int32_t> starts_;
  std::vector<Jump> jumps_;
  size_t block_start_ = 0;
};

}  // namespace

std::optional<Bytecode> write_bytecode(llvm::Module& module) {
  try {
    return BytecodeWriter(module).finish();
  } catch (const LacksInstruction&) {
    return std::nullopt;
  }
}

}  // namespace odec::codegen
