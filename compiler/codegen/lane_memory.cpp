// Neighbouring lanes usually hold neighbouring runs, and then one masked move serves them all. Otherwise a
// load is a gather, whose cache misses overlap. For a store a short loop visits the lanes: it is smaller than
// what LLVM makes of a scatter, and no slower.
#include "compiler/codegen/lane_memory.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Module.h>

namespace odec::codegen {
namespace {

using llvm::Value;

llvm::ElementCount width(Value* vector) {
  return llvm::cast<llvm::VectorType>(vector->getType())->getElementCount();
}

Value* lowest_lane(IrBuilder& ir, Value* bits) {
  return ir.CreateZExtOrTrunc(ir.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, ir.getTrue()),
                              ir.getInt32Ty());
}

Value* element_at(IrBuilder& ir, llvm::Type* element, Value* address, Value* index) {
  return ir.CreateGEP(element, ir.CreateIntToPtr(address, ir.getPtrTy()), index);
}

// A vector in memory, where a lane can be picked by a number known only at run time.
class Spilled {
 public:
  Spilled(IrBuilder& ir, Value* vector) : ir_(ir), type_(vector->getType()), slot_(new_slot(ir, type_)) {
    ir.CreateLifetimeStart(slot_);
    ir.CreateStore(vector, slot_);
  }
  ~Spilled() { ir_.CreateLifetimeEnd(slot_); }
  Spilled(const Spilled&) = delete;
  Spilled& operator=(const Spilled&) = delete;

  Value* whole() const { return ir_.CreateLoad(type_, slot_); }
  Value* place(Value* lane) const { return ir_.CreateGEP(type_->getScalarType(), slot_, lane); }
  Value* operator[](Value* lane) const {
    return type_->isVectorTy() ? ir_.CreateLoad(type_->getScalarType(), place(lane)) : whole();
  }

 private:
  IrBuilder& ir_;
  llvm::Type* type_;
  llvm::AllocaInst* slot_;
};

void visit_lanes(IrBuilder& ir, const LaneAddresses& where,
                 llvm::function_ref<void(Value* pointer, Value* lane)> visit) {
  const Spilled addresses(ir, where.address), indices(ir, where.index);
  Value* const all = mask_bits(ir, where.mask);
  Value* const remaining = new_slot(ir, all->getType());
  ir.CreateStore(all, remaining);
  loop(
      ir, [&] { return ir.CreateIsNotNull(ir.CreateLoad(all->getType(), remaining)); },
      [&] {
        Value* const bits = ir.CreateLoad(all->getType(), remaining);
        Value* const lane = lowest_lane(ir, bits);
        visit(element_at(ir, where.element, addresses[lane], indices[lane]), lane);
        ir.CreateStore(ir.CreateAnd(bits, ir.CreateSub(bits, llvm::ConstantInt::get(bits->getType(), 1))),
                       remaining);
      });
}

// `contiguous` gets the place that lane 0 has, or would have.
void contiguous_or_scattered(IrBuilder& ir, const LaneAddresses& where,
                             llvm::function_ref<void(Value*)> contiguous,
                             llvm::function_ref<void()> scattered) {
  if (where.address->getType()->isVectorTy()) return scattered();
  Value* const origins = ir.CreateSub(where.index, ir.CreateStepVector(where.index->getType()));
  Value* const origin = ir.CreateExtractElement(origins, lowest_lane(ir, mask_bits(ir, where.mask)));
  Value* const differs = ir.CreateICmpNE(origins, ir.CreateVectorSplat(width(origins), origin));
  branch(
      ir, ir.CreateIsNull(mask_bits(ir, ir.CreateLogicalAnd(where.mask, differs))),
      [&] { contiguous(element_at(ir, where.element, where.address, origin)); }, scattered);
}

llvm::Align alignment(const LaneAddresses& where) {
  return llvm::Align(where.element->getScalarSizeInBits() / 8);
}

// Emits an access as a function of its own, once for each combination of types. Its branches would otherwise
// make up most of a kernel's, and double the time that register allocation takes.
Value* outlined(IrBuilder& ir, const LaneAddresses& where, Value* values,
                llvm::function_ref<Value*(IrBuilder&, const LaneAddresses&, Value*)> emit) {
  llvm::SmallVector<Value*, 4> arguments{where.address, where.index, mask_bits(ir, where.mask)};
  if (values) arguments.push_back(values);
  std::string name = values ? "store" : "load";
  llvm::raw_string_ostream(name) << *where.element << *where.address->getType() << *where.index->getType();

  llvm::Module& module = *ir.GetInsertBlock()->getModule();
  llvm::Function* function = module.getFunction(name);
  if (!function) {
    const auto types = llvm::map_to_vector(arguments, [](Value* argument) { return argument->getType(); });
    llvm::Type* const result =
        values ? ir.getVoidTy() : llvm::VectorType::get(where.element, width(where.mask));
    function = llvm::Function::Create(llvm::FunctionType::get(result, types, false),
                                      llvm::GlobalValue::InternalLinkage, name, module);
    function->addFnAttrs(
        llvm::AttrBuilder(ir.getContext(), ir.GetInsertBlock()->getParent()->getAttributes().getFnAttrs()));
    IrBuilder body(llvm::BasicBlock::Create(ir.getContext(), "", function));
    const LaneAddresses own{where.element, function->getArg(0), function->getArg(1),
                            body.CreateBitCast(function->getArg(2), where.mask->getType())};
    Value* const loaded = emit(body, own, values ? function->getArg(3) : nullptr);
    values ? body.CreateRetVoid() : body.CreateRet(loaded);
  }
  return ir.CreateCall(function, arguments);
}

Value* emit_load(IrBuilder& ir, const LaneAddresses& where, Value* /*values*/) {
  llvm::Type* const type = llvm::VectorType::get(where.element, width(where.mask));
  Value* const zeros = llvm::Constant::getNullValue(type);
  Value* const result = new_slot(ir, type);
  contiguous_or_scattered(
      ir, where,
      [&](Value* first) {
        ir.CreateStore(ir.CreateMaskedLoad(type, first, alignment(where), where.mask, zeros), result);
      },
      [&] {
        llvm::Type* const pointer = where.address->getType()->getWithNewType(ir.getPtrTy());
        Value* const places =
            ir.CreateGEP(where.element, ir.CreateIntToPtr(where.address, pointer), where.index);
        ir.CreateStore(ir.CreateMaskedGather(type, places, alignment(where), where.mask, zeros), result);
      });
  return ir.CreateLoad(type, result);
}

Value* emit_store(IrBuilder& ir, const LaneAddresses& where, Value* values) {
  contiguous_or_scattered(
      ir, where, [&](Value* first) { ir.CreateMaskedStore(values, first, alignment(where), where.mask); },
      [&] {
        for_each_lane(ir, where, values,
                      [&](Value* pointer, Value* value) { ir.CreateStore(value, pointer); });
      });
  return nullptr;
}

}  // namespace

Value* mask_bits(IrBuilder& ir, Value* mask) {
  return ir.CreateBitCast(mask, ir.getIntNTy(width(mask).getFixedValue()));
}

Value* load_lanes(IrBuilder& ir, const LaneAddresses& where) {
  return outlined(ir, where, nullptr, emit_load);
}

void for_each_lane(IrBuilder& ir, const LaneAddresses& where, Value* values,
                   llvm::function_ref<void(Value*, Value*)> access) {
  const Spilled spilled(ir, values);
  visit_lanes(ir, where, [&](Value* pointer, Value* lane) { access(pointer, spilled[lane]); });
}

void store_lanes(IrBuilder& ir, const LaneAddresses& where, Value* values) {
  outlined(ir, where, values, emit_store);
}

}  // namespace odec::codegen
