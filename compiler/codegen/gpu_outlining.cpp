#include "compiler/codegen/gpu_outlining.h"

#include <fmt/format.h>

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/codegen/gpu_math.h"

namespace odec::codegen::gpu {
namespace {

using kernel::Op;
using llvm::CallInst;
using llvm::Value;

constexpr size_t batch_size = 4;
// In all the copies of the rates and their Jacobian. With fewer, the step fits the cache anyway.
constexpr size_t least_outlined_calls = 48;
// A batch holds its results, and whatever is computed early for it, in registers.
constexpr size_t most_calls_passed = 8, most_hoisted_instructions = 6;

std::string outlined_name(Op op, size_t arguments) {
  return fmt::format("{}_of_{}", info(op).name, arguments);
}

// It returns an array with a result for each argument.
llvm::Function* outlined_function(llvm::Module& module, Op op, size_t arguments) {
  if (llvm::Function* const known = module.getFunction(outlined_name(op, arguments))) return known;
  IrBuilder ir(module.getContext());
  llvm::Type* const array = llvm::ArrayType::get(ir.getDoubleTy(), arguments);
  auto* const function =
      llvm::Function::Create(llvm::FunctionType::get(array, std::vector(arguments, ir.getDoubleTy()), false),
                             llvm::GlobalValue::InternalLinkage, outlined_name(op, arguments), module);
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  std::vector<Value*> values;
  for (llvm::Argument& x : function->args()) values.push_back(op == Op::exp2 ? &x : logarithm(ir, op, &x));
  if (op == Op::exp2) values = exp2_of_each(ir, values);
  Value* results = llvm::PoisonValue::get(array);
  for (unsigned i = 0; i < arguments; ++i) results = ir.CreateInsertValue(results, values[i], i);
  ir.CreateRet(results);
  return function;
}

class CallBatcher {
 public:
  explicit CallBatcher(llvm::Function& caller)
      : caller_(caller), before_(caller), after_(caller), loops_(before_) {}

  void gather(const llvm::Function& single) {
    std::vector<CallInst*> calls;
    for (llvm::Instruction& each : llvm::instructions(caller_))
      if (auto* const call = llvm::dyn_cast<CallInst>(&each);
          call != nullptr && call->getCalledFunction() == &single)
        calls.push_back(call);
    for (size_t first = 0; first < calls.size(); ++first) {
      if (!calls[first]) continue;
      std::vector batch{calls[first]};
      for (CallInst*& later :
           llvm::MutableArrayRef(calls).drop_front(first + 1).take_front(most_calls_passed))
        if (later != nullptr && batch.size() < batch_size && hoist_argument(*later, *batch.front()))
          batch.push_back(std::exchange(later, nullptr));
      if (batch.size() > 1) merge(batch);
    }
  }

 private:
  // Only between places that are reached equally often.
  bool hoist_argument(CallInst& later, CallInst& first) const {
    const llvm::BasicBlock *const from = later.getParent(), *const to = first.getParent();
    std::vector<llvm::Instruction*> needed;
    if (!before_.dominates(&first, &later) || !after_.dominates(from, to) ||
        loops_.getLoopFor(from) != loops_.getLoopFor(to) ||
        !add_missing(later.getArgOperand(0), first, needed))
      return false;
    for (llvm::Instruction* each : needed) each->moveBefore(first.getIterator());
    return true;
  }

  // What `value` needs and is not computed before `place`, operands first. Tells whether that can be moved.
  bool add_missing(Value* value, const CallInst& place, std::vector<llvm::Instruction*>& needed,
                   size_t depth = 0) const {
    auto* const missing = llvm::dyn_cast<llvm::Instruction>(value);
    if (!missing || before_.dominates(missing, &place) || llvm::is_contained(needed, missing)) return true;
    const bool is_arithmetic =
        missing->getType()->isDoubleTy() &&
        llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::IntrinsicInst>(missing);
    if (!is_arithmetic || needed.size() + depth >= most_hoisted_instructions ||
        !llvm::all_of(missing->operands(),
                      [&](Value* operand) { return add_missing(operand, place, needed, depth + 1); }))
      return false;
    needed.push_back(missing);
    return true;
  }

  void merge(const std::vector<CallInst*>& batch) const {
    IrBuilder ir(batch.front());
    std::vector<Value*> arguments(batch_size, llvm::ConstantFP::get(ir.getDoubleTy(), 0));
    for (size_t i = 0; i < batch.size(); ++i) arguments[i] = batch[i]->getArgOperand(0);
    Value* const results =
        ir.CreateCall(outlined_function(*caller_.getParent(), Op::exp2, batch_size), arguments);
    for (unsigned i = 0; i < batch.size(); ++i)
      batch[i]->user_back()->replaceAllUsesWith(ir.CreateExtractValue(results, i));
  }

  llvm::Function& caller_;
  llvm::DominatorTree before_;
  llvm::PostDominatorTree after_;
  llvm::LoopInfo loops_;
};

}  // namespace

Value* call_outlinable(IrBuilder& ir, Op op, Value* x) {
  return ir.CreateExtractValue(ir.CreateCall(outlined_function(*ir.GetInsertBlock()->getModule(), op, 1), x),
                               0);
}

void outline_calls(llvm::Module& module) {
  const llvm::Function* const exponential = module.getFunction(outlined_name(Op::exp2, 1));
  const bool has_many = exponential != nullptr && exponential->hasNUsesOrMore(least_outlined_calls);
  for (const Op op : {Op::exp2, Op::log, Op::log2})
    if (llvm::Function* const function = module.getFunction(outlined_name(op, 1)))
      function->addFnAttr(has_many ? llvm::Attribute::NoInline : llvm::Attribute::AlwaysInline);
  if (!has_many) return;
  outlined_function(module, Op::exp2, batch_size)->addFnAttr(llvm::Attribute::NoInline);
  for (llvm::Function& caller : module)
    if (!caller.isDeclaration()) CallBatcher(caller).gather(*exponential);
}

}  // namespace odec::codegen::gpu
