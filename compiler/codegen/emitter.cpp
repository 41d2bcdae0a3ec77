// The one translation from the kernel IR to LLVM's. On a vectorised target, a value that differs between
// lanes is a vector, and a branch on one narrows the mask under which both arms run. Elsewhere nothing is a
// vector, so the same code emits plain branches.
//
// Teams have a mask too, of one bit. A branch within which their threads wait for one another or shuffle is
// taken by the whole warp, which spares each such operation a test for convergence and a second copy of the
// code around it.
#include "compiler/codegen/emitter.h"

#include <llvm/IR/Module.h>
#include <llvm/Support/SaveAndRestore.h>

#include <cstddef>

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/lane_memory.h"
#include "compiler/codegen/team.h"
#include "compiler/codegen/vector_loops.h"
#include "runtime/abi/kernel.h"

namespace odec::codegen {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Opcode;
using kernel::Region;
using kernel::Type;
using llvm::Value;

// Whether running a region with no lane active is harmless, and cheaper than testing for that.
bool is_cheap(const Region& region) {
  constexpr size_t longest = 32;  // operations: about the cost of a mispredicted branch
  size_t work = 0;
  for (const Instruction* instruction : region) {
    const bool is_storage = instruction->code == Opcode::read || instruction->code == Opcode::write;
    const bool is_call =
        instruction->code == Opcode::math && traits(instruction->op).cost >= symbolic::Cost::call;
    if (!is_storage && (!instruction->is_pure() || is_call || instruction->code == Opcode::lookup))
      return false;
    work += is_storage ? 0 : 1;
  }
  return work <= longest;
}

// Whether it changes device memory, or goes to a place that is valid only in an active lane.
bool is_unsafe_if_inactive(const Instruction& instruction) {
  switch (instruction.code) {
    case Opcode::store:
    case Opcode::atomic: return true;
    case Opcode::load:
    case Opcode::load_fresh: return !instruction.uniform;
    case Opcode::read:
    case Opcode::lookup: return !instruction.operands[1]->uniform;
    default: return false;
  }
}

class Emitter final : public ScalarEmitter {
 public:
  Emitter(llvm::Module& module, const kernel::Kernel& kernel, const Target& target)
      : module_(module),
        kernel_(kernel),
        target_(target),
        ir_(module.getContext()),
        values_(kernel),
        mask_at_declaration_(kernel) {}

  std::int64_t emit() {
    llvm::Function* const function = target_.declare_kernel(module_, kernel_);
    enter(*function);
    arguments_ = function->getArg(0);
    storage_.emplace(ir_, target_, kernel_,
                     [&] { return argument(ir_.getInt64Ty(), offsetof(abi::Launch, workspace)); });
    if (const Target* vectors = target_.loop_vectors())
      vector_loops_.emplace(ir_, kernel_, *vectors, *storage_, *this);
    if (target_.team_size() > 1) team_.emplace(ir_, target_, *storage_, *this);
    if (target_.is_vectorised() || team_) mask_ = llvm::ConstantInt::getTrue(type_of(Type::boolean, false));
    emit(kernel_.body);
    ir_.CreateRetVoid();
    return storage_->workspace_bytes();
  }

 private:
  void enter(llvm::Function& function) {
    target_.configure(function);
    ir_.SetInsertPoint(llvm::BasicBlock::Create(ir_.getContext(), "", &function));
  }

  llvm::Type* type_of(Type type, bool uniform) {
    llvm::Type* const scalar = type == Type::f32       ? ir_.getFloatTy()
                               : type == Type::f64     ? ir_.getDoubleTy()
                               : type == Type::boolean ? ir_.getInt1Ty()
                                                       : ir_.getIntNTy(8 * size_in_bytes(type));
    return uniform || !target_.is_vectorised() ? scalar : llvm::FixedVectorType::get(scalar, target_.lanes());
  }
  llvm::Type* type_of(const Instruction& value) { return type_of(value.type, value.uniform); }

  Value* constant(Type type, double real, std::int64_t integer) {
    if (is_real(type)) return llvm::ConstantFP::get(type_of(type, true), real);
    return llvm::ConstantInt::get(type_of(type, true), integer, type != Type::boolean, true);
  }

  Value* argument(llvm::Type* type, size_t offset) {
    return ir_.CreateLoad(type, ir_.CreateConstInBoundsGEP1_64(ir_.getInt8Ty(), arguments_, offset));
  }

  Value* value(const Instruction* operand) override {
    if (operand->is_constant()) return constant(operand->type, operand->real, operand->integer);
    if (operand->code == Opcode::argument) return argument(type_of(*operand), operand->integer);
    return values_[operand];
  }

  Value* in_every_lane(const Instruction* operand) {
    const bool is_scalar = operand->uniform && target_.is_vectorised();
    return is_scalar ? ir_.CreateVectorSplat(target_.lanes(), value(operand)) : value(operand);
  }

  void emit(const Region& region) {
    for (const Instruction* instruction : region) emit_scalar(*instruction);
  }

  void emit_scalar(const Instruction& instruction) override {
    Value* const result = team_ && needs_guard(instruction) ? emit_guarded(instruction) : emit(instruction);
    if (result) define(instruction, result);
  }
  void define(const Instruction& instruction, Value* result) override { values_[&instruction] = result; }

  Value* emit(const Instruction& instruction) {
    const auto& operands = instruction.operands;
    switch (instruction.code) {
      case Opcode::lookup:
        if (is_scattered(instruction))
          return gather(instruction, table_entry(*operands[0], value(operands[1])));
        return ir_.CreateLoad(type_of(*operands[0]), table_entry(*operands[0], value(operands[1])));
      case Opcode::group_index: return target_.group_index(ir_);
      case Opcode::lane_count: return ir_.getInt32(target_.lanes());
      case Opcode::count_lanes: return target_.count_lanes(ir_, in_every_lane(operands[0]));
      case Opcode::lanes_before: return target_.lanes_before(ir_, in_every_lane(operands[0]));
      case Opcode::group_add:
        return target_.in_one_lane(
            ir_, [&] { return atomic(Op::add, device_pointer(operands[0]), value(operands[1])); });
      case Opcode::team_reduce:
        return team_ ? team_->reduce(instruction.op, value(operands[0])) : value(operands[0]);
      case Opcode::parameter: break;
      case Opcode::declare: declare(instruction); break;
      case Opcode::read: return read(instruction);
      case Opcode::write: write(instruction); break;
      case Opcode::load:
      case Opcode::load_fresh: return load(instruction);
      case Opcode::store:
      case Opcode::atomic: store(instruction); break;
      case Opcode::if_: emit_if(instruction); break;
      case Opcode::while_: emit_while(instruction); break;
      case Opcode::for_:
        if (instruction.is_independent && team_)
          team_->emit_loop(instruction);
        else if (const std::int64_t done = vector_loops_ ? vector_loops_->emit(instruction) : 0; done == 0)
          emit_for(instruction, value(operands[0]), 1);
        else if (done < operands[1]->integer)
          emit_for(instruction, ir_.getInt32(done), 1);
        break;
      case Opcode::routine: return emit_routine(instruction);
      case Opcode::call: emit_call(instruction); break;
      default: return arithmetic(instruction);
    }
    return nullptr;
  }

  Value* arithmetic(const Instruction& instruction) {
    llvm::SmallVector<Value*, 3> operands;
    for (const Instruction* operand : instruction.operands)
      operands.push_back(instruction.uniform ? value(operand) : in_every_lane(operand));
    const bool can_trap =
        !is_real(instruction.type) && (instruction.op == Op::divide || instruction.op == Op::modulo);
    if (can_trap && operands[1]->getType()->isVectorTy())
      operands[1] = ir_.CreateSelect(mask_, operands[1], llvm::ConstantInt::get(operands[1]->getType(), 1));
    return emit_arithmetic(ir_, target_, instruction, type_of(instruction), operands);
  }

  Value* table_entry(const Instruction& table, Value* index) override {
    Value*& global = values_[&table];
    if (!global) {
      ensure(size_in_bytes(table.type) >= 4, "a table of narrow integers");
      const auto as = [&]<class Entry>(Entry) {
        return llvm::ConstantDataArray::get(
            module_.getContext(),
            llvm::ArrayRef(std::vector<Entry>(table.entries.begin(), table.entries.end())));
      };
      llvm::Constant* const entries = table.type == Type::f64   ? as(double{})
                                      : table.type == Type::f32 ? as(float{})
                                      : table.type == Type::i64 ? as(std::int64_t{})
                                                                : as(std::int32_t{});
      global = new llvm::GlobalVariable(module_, entries->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                        entries, "table", nullptr, llvm::GlobalValue::NotThreadLocal,
                                        target_.device_address_space());
    }
    return ir_.CreateInBoundsGEP(type_of(table), global, index);
  }

  // A lane's own storage.

  void declare(const Instruction& array) {
    storage_->declare(array, type_of(array));
    mask_at_declaration_[&array] = mask_;
  }

  Value* place_of(const Instruction& access) {
    return storage_->place_of(access.operands[0], value(access.operands[1]),
                              team_ ? team_->round().value_or(0) : 0);
  }

  bool is_scattered(const Instruction& access) const {
    return target_.is_vectorised() && !access.operands[1]->uniform;
  }

  Value* places_of(const Instruction& access) {
    return ir_.CreateGEP(type_of(access.operands[0]->type, true), place_of(access), target_.lane_index(ir_));
  }

  Value* gather(const Instruction& access, Value* places) {
    return ir_.CreateMaskedGather(type_of(access), places, llvm::Align(size_in_bytes(access.type)), mask_,
                                  llvm::Constant::getNullValue(type_of(access)));
  }

  bool is_by_whole_team() const { return team_ && !team_->round(); }

  Value* read(const Instruction& access) {
    const Instruction* const array = access.operands[0];
    if (is_scattered(access)) return gather(access, places_of(access));
    if (storage_->is_distributed(array) && is_by_whole_team()) return team_->read(access);
    note_access(array);
    return ir_.CreateLoad(type_of(*array), place_of(access), storage_->is_parked(access));
  }

  void write(const Instruction& instruction) {
    const Instruction* const array = instruction.operands[0];
    if (is_scattered(instruction)) {
      ir_.CreateMaskedScatter(in_every_lane(instruction.operands[2]), places_of(instruction),
                              llvm::Align(size_in_bytes(array->type)), mask_);
      return;
    }
    if (storage_->is_distributed(array) && is_by_whole_team())
      return guard([&] { team_->write(instruction); });
    Value* const place = place_of(instruction);
    Value* written = array->uniform ? value(instruction.operands[2]) : in_every_lane(instruction.operands[2]);
    // Under the mask that it was declared with, a variable has no other lanes to spare.
    const bool spares_lanes = !array->uniform && mask_ != mask_at_declaration_[array];
    if (spares_lanes && target_.is_vectorised())
      written = ir_.CreateSelect(mask_, written, ir_.CreateLoad(written->getType(), place));
    // All threads of a team write the same, but none before the others have read what was there.
    const bool is_by_team = is_by_whole_team() && storage_->is_in_memory(array);
    if (is_by_team) team_->synchronise();
    const auto store = [&] { ir_.CreateStore(written, place, storage_->is_parked(instruction)); };
    team_ && (spares_lanes || !instruction.operands[1]->uniform) ? guard(store) : store();
    note_access(array);
    if (is_by_team) team_->synchronise();
  }

  void note_access(const Instruction* array) {
    if (team_ && storage_->is_in_memory(array)) team_->note_use_of_memory();
  }

  // Device memory.

  Value* device_pointer(const Instruction* address) {
    return ir_.CreateIntToPtr(value(address), ir_.getPtrTy(target_.device_address_space()));
  }

  Value* element_pointer(const Instruction& access, Type element) {
    return ir_.CreateGEP(type_of(element, true), device_pointer(access.operands[0]),
                         value(access.operands[1]));
  }

  LaneAddresses lane_addresses(const Instruction& access, Type element) {
    return {type_of(element, true), value(access.operands[0]), in_every_lane(access.operands[1]), mask_};
  }

  Value* load(const Instruction& instruction) {
    if (type_of(instruction)->isVectorTy())
      return load_lanes(ir_, lane_addresses(instruction, instruction.type));
    return ir_.CreateLoad(type_of(instruction), element_pointer(instruction, instruction.type),
                          instruction.code == Opcode::load_fresh);
  }

  Value* atomic(Op op, Value* pointer, Value* operand) {
    using Rmw = llvm::AtomicRMWInst;
    const auto sum = operand->getType()->isFloatingPointTy() ? Rmw::FAdd : Rmw::Add;
    const auto kind = op == Op::min ? Rmw::Min : op == Op::max ? Rmw::Max : sum;
    return ir_.CreateAtomicRMW(kind, pointer, operand, {}, llvm::AtomicOrdering::Monotonic);
  }

  void store(const Instruction& instruction) {
    const Type element = instruction.operands[2]->type;
    Value* const stored = in_every_lane(instruction.operands[2]);
    const auto update = [&](Value* pointer, Value* operand) { atomic(instruction.op, pointer, operand); };
    if (instruction.code == Opcode::atomic && target_.is_vectorised())
      for_each_lane(ir_, lane_addresses(instruction, element), stored, update);
    else if (instruction.code == Opcode::atomic)
      update(element_pointer(instruction, element), stored);
    else if (target_.is_vectorised())
      store_lanes(ir_, lane_addresses(instruction, element), stored);
    else
      ir_.CreateStore(stored, element_pointer(instruction, element));
  }

  // Control flow.

  Value* any(Value* mask) {
    return ir_.CreateIsNotNull(team_ ? target_.count_lanes(ir_, mask) : mask_bits(ir_, mask));
  }
  // Whether the lanes go through a branch or a loop together, under a mask.
  bool is_masked(const Instruction& control) const {
    if (control.operands[0]->uniform) return false;
    return target_.is_vectorised() || (team_ && team_->cooperates_in(control));
  }

  // The freeze keeps whatever an inactive lane has computed from mattering.
  Value* narrowed_mask(Value* condition) { return ir_.CreateAnd(mask_, ir_.CreateFreeze(condition)); }

  void emit_under(Value* mask, const Region& region) {
    const llvm::SaveAndRestore narrowed(mask_, mask);
    emit(region);
  }

  void emit_if(const Instruction& instruction) {
    Value* const condition = value(instruction.operands[0]);
    if (!is_masked(instruction))
      return branch(ir_, condition, [&] { emit(instruction.body); }, [&] { emit(instruction.other); });
    for (const Region* arm : {&instruction.body, &instruction.other}) {
      Value* const mask = narrowed_mask(arm == &instruction.body ? condition : ir_.CreateNot(condition));
      if (is_cheap(*arm))
        emit_under(mask, *arm);
      else
        branch(ir_, any(mask), [&] { emit_under(mask, *arm); });
    }
  }

  void emit_while(const Instruction& instruction) {
    const auto condition = [&] {
      emit(instruction.other);
      return value(instruction.operands[0]);
    };
    if (!is_masked(instruction)) return loop(ir_, condition, [&] { emit(instruction.body); });
    const llvm::SaveAndRestore outer(mask_);
    Value* const looping = new_slot(ir_, mask_->getType());
    ir_.CreateStore(mask_, looping);
    loop(
        ir_,
        [&] {
          mask_ = ir_.CreateLoad(mask_->getType(), looping);
          mask_ = narrowed_mask(condition());
          ir_.CreateStore(mask_, looping);
          return any(mask_);
        },
        [&] { emit(instruction.body); });
  }

  void emit_for(const Instruction& instruction, Value* first, int stride) override {
    Value* const counter = new_slot(ir_, type_of(instruction));
    Value* const end = value(instruction.operands[1]);
    ir_.CreateStore(first, counter);
    loop(
        ir_,
        [&] {
          return ir_.CreateICmpSLT(values_[&instruction] = ir_.CreateLoad(end->getType(), counter), end);
        },
        [&] {
          emit(instruction.body);
          ir_.CreateStore(
              ir_.CreateNSWAdd(value(&instruction), llvm::ConstantInt::get(end->getType(), stride)), counter);
        });
  }

  void guard(llvm::function_ref<void()> body) override {
    Value* const active = mask_;
    const llvm::SaveAndRestore<Value*> all_active(mask_, ir_.getTrue());
    active == mask_ ? body() : branch(ir_, active, body);
  }

  bool needs_guard(const Instruction& instruction) const {
    if (instruction.code == Opcode::if_ || instruction.code == Opcode::while_)
      return !instruction.operands[0]->uniform && !is_masked(instruction);
    return is_unsafe_if_inactive(instruction);
  }

  Value* emit_guarded(const Instruction& instruction) {
    if (instruction.type == Type::none) {
      guard([&] { emit(instruction); });
      return nullptr;
    }
    Value* const result = new_slot(ir_, type_of(instruction));
    ir_.CreateStore(llvm::Constant::getNullValue(type_of(instruction)), result);
    guard([&] { ir_.CreateStore(emit(instruction), result); });
    return ir_.CreateLoad(type_of(instruction), result);
  }

  // A routine takes the frame, its arrays, and the mask if there is one.
  Value* emit_routine(const Instruction& routine) {
    const auto arrays = std::ranges::count(routine.body, Opcode::parameter, &Instruction::code);
    std::vector<llvm::Type*> parameters(1 + arrays, storage_->base->getType());
    if (mask_) parameters.push_back(mask_->getType());
    auto* const function = llvm::Function::Create(llvm::FunctionType::get(ir_.getVoidTy(), parameters, false),
                                                  llvm::GlobalValue::InternalLinkage, "routine", module_);
    function->addFnAttr(llvm::Attribute::NoInline);

    const IrBuilder::InsertPointGuard caller(ir_);
    const llvm::SaveAndRestore<Value*> frame(storage_->base, function->getArg(0));
    enter(*function);
    for (int i = 0; i < arrays; ++i) storage_->bind(routine.body[i], function->getArg(1 + i));
    emit_under(mask_ ? function->getArg(1 + arrays) : nullptr, routine.body);
    ir_.CreateRetVoid();
    return function;
  }

  void emit_call(const Instruction& call) {
    if (team_) team_->note_use_of_memory();
    std::vector<Value*> arguments{storage_->base};
    for (const Instruction* array : std::span(call.operands).subspan(1))
      arguments.push_back(storage_->memory_of(array));
    if (mask_) arguments.push_back(mask_);
    ir_.CreateCall(llvm::cast<llvm::Function>(value(call.operands[0])), arguments);
  }

  llvm::Module& module_;
  const kernel::Kernel& kernel_;
  const Target& target_;
  IrBuilder ir_;
  std::optional<Storage> storage_;
  std::optional<VectorLoops> vector_loops_;
  std::optional<Team> team_;

  Value* arguments_ = nullptr;
  Value* mask_ = nullptr;  // the active lanes, of which there is at least one; null where lanes are threads
  kernel::InstructionMap<Value*> values_;
  kernel::InstructionMap<Value*> mask_at_declaration_;
};

}  // namespace

std::int64_t emit_kernel(llvm::Module& module, const kernel::Kernel& kernel, const Target& target) {
  return Emitter(module, kernel, target).emit();
}

}  // namespace odec::codegen
