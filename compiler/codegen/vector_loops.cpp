#include "compiler/codegen/vector_loops.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "compiler/codegen/arithmetic.h"

namespace odec::codegen {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Opcode;
using kernel::Region;
using kernel::Type;
using llvm::Value;

// By how much a value grows from one iteration to the next, if that is constant.
using Stride = std::optional<std::int64_t>;

bool is_indexed(const Instruction& instruction) {
  const Opcode code = instruction.code;
  return code == Opcode::read || code == Opcode::write || code == Opcode::lookup || code == Opcode::load;
}

}  // namespace

// How the values of a loop differ between its iterations.
class Strides {
 public:
  Strides(const Instruction& loop, const Storage& storage,
          const std::unordered_map<const Instruction*, Op>& accumulators)
      : strides_{{&loop, 1}} {
    walk(loop.body, [&](const Instruction& instruction) {
      const Instruction* const array = instruction.code == Opcode::write ? instruction.operands[0] : nullptr;
      if (accumulators.contains(array) && is_private_.insert(array).second) accumulated.push_back(array);
      if (instruction.code == Opcode::declare) is_private_.insert(&instruction);
    });
    // A scattered access takes about as long as this many operations do one by one.
    constexpr double scattered_cost = 1.5;
    double gain = 0;
    bool is_possible = true;
    walk(loop.body, [&](const Instruction& instruction) {
      is_possible = is_possible && can_widen(instruction, storage);
      const auto& stride = strides_[&instruction] = stride_from_operands(instruction);
      if (stride) return;
      if (is_indexed(instruction))
        gain += instruction.code == Opcode::lookup && !is_real(instruction.type)          ? 0
                : of(instruction.operands[1]) == 1 || is_private(instruction.operands[0]) ? 1
                                                                                          : -scattered_cost;
      else
        gain += instruction.code == Opcode::math ? static_cast<int>(traits(instruction.op).cost) : 1;
    });
    is_worthwhile = is_possible && gain > 0;
  }

  Stride of(const Instruction* value) const { return strides_.contains(value) ? strides_.at(value) : 0; }
  // Whether each iteration has its own copy of this storage.
  bool is_private(const Instruction* array) const { return is_private_.contains(array); }

  bool is_worthwhile;
  std::vector<const Instruction*> accumulated;

 private:
  bool can_widen(const Instruction& instruction, const Storage& storage) const {
    const auto& operands = instruction.operands;
    switch (instruction.code) {
      case Opcode::declare: return !storage.is_in_memory(&instruction);
      case Opcode::read:
      case Opcode::write:
        if (is_private(operands[0])) return true;
        return of(operands[1]) == 0 ? instruction.code == Opcode::read : operands[0]->type != Type::boolean;
      case Opcode::load: return of(operands[0]) == 0;
      case Opcode::if_:
      case Opcode::for_: return have_no_stride(operands);
      default: return instruction.is_pure();
    }
  }

  bool have_no_stride(const std::vector<Instruction*>& operands) const {
    return std::ranges::all_of(operands, [&](const Instruction* operand) { return of(operand) == 0; });
  }

  Stride stride_from_operands(const Instruction& instruction) const {
    const auto& operands = instruction.operands;
    if (instruction.code == Opcode::declare || (!operands.empty() && is_private(operands[0]))) return {};
    if (have_no_stride(operands)) return 0;
    const Instruction *const a = operands.front(), *const b = operands.back();
    if (is_real(instruction.type) || !of(a) || !of(b)) return {};
    if (instruction.code == Opcode::convert && instruction.type == Type::i64) return of(a);
    if (instruction.code != Opcode::math) return {};
    if (instruction.op == Op::add) return *of(a) + *of(b);
    if (instruction.op == Op::subtract) return *of(a) - *of(b);
    if (instruction.op == Op::multiply && a->is_constant()) return a->integer * *of(b);
    if (instruction.op == Op::multiply && b->is_constant()) return b->integer * *of(a);
    return {};
  }

  std::unordered_map<const Instruction*, Stride> strides_;
  std::unordered_set<const Instruction*> is_private_;
};

// A value that has a stride is emitted as a scalar, for the vector's first iteration.
class VectorLoops::Loop {
 public:
  Loop(const VectorLoops& owner, const Strides& strides)
      : owner_(owner),
        ir_(owner.ir_),
        scalars_(owner.scalars_),
        strides_(strides),
        width_(owner.vectors_.lanes()) {}

  void emit(const Instruction& loop, std::int64_t end) {
    const auto place_of = [&](const Instruction* array) {
      return owner_.storage_.place_of(array, ir_.getInt32(0), 0);
    };
    for (const Instruction* array : strides_.accumulated) {
      declare(*array);
      ir_.CreateStore(
          ir_.CreateVectorSplat(width_, ir_.CreateLoad(scalar_type(array->type), place_of(array))),
          registers_.at(array).front());
    }
    emit_counted(loop, ir_.getInt32(0), ir_.getInt32(end), width_);
    for (const Instruction* array : strides_.accumulated) ir_.CreateStore(total_of(array), place_of(array));
  }

 private:
  llvm::Type* scalar_type(Type type) const {
    if (is_real(type)) return type == Type::f32 ? ir_.getFloatTy() : ir_.getDoubleTy();
    return ir_.getIntNTy(type == Type::boolean ? 1 : 8 * size_in_bytes(type));
  }
  llvm::Type* vector_type(Type type) const { return llvm::FixedVectorType::get(scalar_type(type), width_); }

  void declare(const Instruction& array) {
    std::vector<Value*>& slots = registers_[&array];
    slots.resize(array.integer);
    for (Value*& slot : slots) slot = new_slot(ir_, vector_type(array.type));
  }

  Value* total_of(const Instruction* array) {
    const Instruction operation{.code = Opcode::math, .op = owner_.accumulators_.at(array)};
    Value* total = ir_.CreateLoad(vector_type(array->type), registers_.at(array).front());
    for (int half = width_ / 2; half > 0; half /= 2) {
      Value* const upper = ir_.CreateShuffleVector(total, llvm::createSequentialMask(half, half, 0));
      Value* const lower = ir_.CreateShuffleVector(total, llvm::createSequentialMask(0, half, 0));
      total = emit_arithmetic(ir_, owner_.vectors_, operation, lower->getType(), {lower, upper});
    }
    return ir_.CreateExtractElement(total, ir_.getInt32(0));
  }

  Value* vector(const Instruction* value) {
    const Stride stride = strides_.of(value);
    if (!stride) return vectors_.at(value);
    Value* const first = ir_.CreateVectorSplat(width_, scalars_.value(value));
    if (stride == 0) return first;
    llvm::Type* const type = first->getType();
    return ir_.CreateAdd(
        first, ir_.CreateMul(ir_.CreateStepVector(type), llvm::ConstantInt::getSigned(type, *stride)));
  }

  void emit_counted(const Instruction& loop, Value* begin, Value* end, int step) {
    const std::optional<std::int64_t> span =
        loop.operands[0]->is_constant() && loop.operands[1]->is_constant()
            ? std::optional(llvm::cast<llvm::ConstantInt>(end)->getSExtValue() - loop.operands[0]->integer)
            : std::nullopt;
    if (span == step) {
      scalars_.define(loop, begin);
      return emit(loop.body);
    }
    Value* const slot = new_slot(ir_, end->getType());
    Value* counter = nullptr;
    ir_.CreateStore(begin, slot);
    codegen::loop(
        ir_, [&] { return ir_.CreateICmpSLT(counter = ir_.CreateLoad(end->getType(), slot), end); },
        [&] {
          scalars_.define(loop, counter);
          emit(loop.body);
          ir_.CreateStore(ir_.CreateNSWAdd(counter, llvm::ConstantInt::get(end->getType(), step)), slot);
        });
  }

  void emit(const Region& region) {
    for (const Instruction* instruction : region) {
      const auto operand = [&](size_t i) { return scalars_.value(instruction->operands[i]); };
      if (instruction->code == Opcode::for_)
        emit_counted(*instruction, operand(0), operand(1), 1);
      else if (instruction->code == Opcode::if_)
        branch(ir_, operand(0), [&] { emit(instruction->body); }, [&] { emit(instruction->other); });
      else if (instruction->code == Opcode::declare)
        declare(*instruction);
      else if (strides_.of(instruction))
        scalars_.emit_scalar(*instruction);
      else if (instruction->code == Opcode::write)
        write(*instruction);
      else
        vectors_[instruction] = is_indexed(*instruction) ? read(*instruction) : arithmetic(*instruction);
    }
  }

  Value* arithmetic(const Instruction& instruction) {
    llvm::SmallVector<Value*, 3> operands;
    for (const Instruction* operand : instruction.operands) operands.push_back(vector(operand));
    return emit_arithmetic(ir_, owner_.vectors_, instruction, vector_type(instruction.type), operands);
  }

  // Of the element that one iteration accesses.
  Value* address(const Instruction& access, int iteration) {
    const Instruction *const array = access.operands[0], *const place = access.operands[1];
    if (strides_.is_private(array)) return registers_.at(array).at(place->integer);
    const Stride stride = strides_.of(place);
    Value* const index =
        stride ? ir_.CreateAdd(scalars_.value(place),
                               llvm::ConstantInt::getSigned(scalar_type(place->type), iteration * *stride))
               : ir_.CreateExtractElement(vectors_.at(place), iteration);
    if (access.code == Opcode::lookup) return scalars_.table_entry(*array, index);
    if (access.code != Opcode::load) return owner_.storage_.place_of(array, index, 0);
    return ir_.CreateGEP(scalar_type(access.type), ir_.CreateIntToPtr(scalars_.value(array), ir_.getPtrTy()),
                         index);
  }

  bool is_contiguous(const Instruction& access) const {
    return strides_.is_private(access.operands[0]) || strides_.of(access.operands[1]) == 1;
  }

  // Scattered elements go one by one, which is no slower than the instructions that gather and scatter.
  Value* read(const Instruction& access) {
    llvm::Type* const type = vector_type(access.type);
    if (is_contiguous(access))
      return ir_.CreateAlignedLoad(type, address(access, 0), llvm::Align(size_in_bytes(access.type)));
    Value* values = llvm::PoisonValue::get(type);
    for (int i = 0; i < width_; ++i)
      values = ir_.CreateInsertElement(values, ir_.CreateLoad(type->getScalarType(), address(access, i)), i);
    return values;
  }

  void write(const Instruction& access) {
    Value* const values = vector(access.operands[2]);
    if (is_contiguous(access))
      ir_.CreateAlignedStore(values, address(access, 0),
                             llvm::Align(size_in_bytes(access.operands[2]->type)));
    else
      for (int i = 0; i < width_; ++i)
        ir_.CreateStore(ir_.CreateExtractElement(values, i), address(access, i));
  }

  const VectorLoops& owner_;
  IrBuilder& ir_;
  ScalarEmitter& scalars_;
  const Strides& strides_;
  int width_;
  std::unordered_map<const Instruction*, Value*> vectors_;
  std::unordered_map<const Instruction*, std::vector<Value*>> registers_;  // of private storage
};

VectorLoops::VectorLoops(IrBuilder& ir, const kernel::Kernel& kernel, const Target& vectors,
                         const Storage& storage, ScalarEmitter& scalars)
    : ir_(ir), vectors_(vectors), storage_(storage), scalars_(scalars) {
  walk(kernel.body, [&](const Instruction& instruction) {
    const Op op = instruction.op;
    if (instruction.code == Opcode::team_reduce &&
        (op == Op::min || op == Op::max || op == Op::logical_and || op == Op::logical_or))
      accumulators_[instruction.operands[0]->operands[0]] = op;
  });
}

std::int64_t VectorLoops::emit(const Instruction& loop) {
  const std::int64_t count = loop.operands[1]->integer, whole = count - count % vectors_.lanes();
  if (!loop.is_independent || whole == 0) return 0;
  const Strides strides(loop, storage_, accumulators_);
  if (!strides.is_worthwhile) return 0;
  Loop(*this, strides).emit(loop, whole);
  return whole;
}

}  // namespace odec::codegen
