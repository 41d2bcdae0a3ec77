// NVIDIA GPUs: a lane is a thread or a team of them, a group is a warp, and most of the mathematics comes
// from libdevice.
#include <fmt/format.h>

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>

#include "compiler/codegen/backend.h"
#include "compiler/codegen/gpu_literals.h"
#include "compiler/codegen/gpu_math.h"
#include "compiler/codegen/gpu_outlining.h"
#include "compiler/codegen/gpu_scalings.h"
#include "compiler/support/embedded.h"
#include "compiler/support/errors.h"

namespace odec {
std::span<const EmbeddedFile> libdevice_files();
}

namespace odec::codegen {
namespace {

using kernel::Op;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr int warp_size = 32;
constexpr int bank_row_bytes = 128;  // of shared memory
constexpr unsigned shared_address_space = 3, local_address_space = 5;

class GpuTarget final : public Target {
 public:
  GpuTarget(GpuOptions options, const kernel::Layout& layout)
      : options_(std::move(options)), layout_(layout) {}

  int lanes() const override { return warp_size / team_size(); }
  int team_size() const override { return layout_.team_size; }
  bool is_vectorised() const override { return false; }
  // A block may have 48 KiB of shared memory. Of stack, the driver reserves a gigabyte for each 4 KiB in a
  // thread, and a step whose stages are a loop may spill as much again.
  std::int64_t local_memory_limit() const override {
    if (layout_.has_teams()) return (48 << 10) / lanes() - bank_row_bytes;
    return layout_.rolls_stages ? 4 << 10 : 8 << 10;
  }
  Value* local_memory(IrBuilder& ir, std::int64_t bytes) const override {
    const auto words = [&](std::int64_t size) { return llvm::ArrayType::get(ir.getInt64Ty(), size / 8); };
    if (!layout_.has_teams())
      return ir.CreateAddrSpaceCast(new_slot(ir, words(bytes)), ir.getPtrTy(local_address_space));
    // Each team's frame begins in the bank after those that its neighbour's threads reach at once.
    const std::int64_t stride = llvm::alignTo(bytes, bank_row_bytes, 8 * team_size());
    return ir.CreateInBoundsGEP(words(stride), shared_memory(ir, stride * lanes()), lane_index(ir));
  }
  // Eight warps then still fit a multiprocessor.
  std::int64_t scratch_limit() const override {
    return layout_.has_teams() || !options_.uses_shared_memory ? 0 : 880;
  }
  Value* scratch_memory(IrBuilder& ir, std::int64_t bytes) const override {
    return shared_memory(ir, bytes * lanes());
  }
  unsigned device_address_space() const override { return 1; }

  llvm::Function* declare_kernel(llvm::Module& module, const kernel::Kernel& kernel) const override {
    IrBuilder ir(module.getContext());
    auto* const function =
        llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy()}, false),
                               llvm::GlobalValue::ExternalLinkage, kernel.name, module);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    llvm::AttrBuilder by_value(ir.getContext());
    by_value.addByValAttr(llvm::ArrayType::get(ir.getInt64Ty(), kernel.argument_bytes / 8))
        .addAlignmentAttr(8);
    function->addParamAttrs(0, by_value);
    if (options_.max_registers > 0)
      function->addFnAttr("nvvm.maxnreg", std::to_string(options_.max_registers));
    return function;
  }

  void configure(llvm::Function& function) const override { function.setConvergent(); }

  Value* group_index(IrBuilder& ir) const override {
    Value* const block_start = ir.CreateMul(ir.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}),
                                            ir.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_ntid_x, {}));
    Value* const thread =
        ir.CreateAdd(block_start, ir.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {}));
    return ir.CreateUDiv(thread, ir.getInt32(warp_size));
  }

  Value* lane_index(IrBuilder& ir) const override {
    return ir.CreateUDiv(thread(ir), ir.getInt32(team_size()));
  }

  Value* count_lanes(IrBuilder& ir, Value* condition) const override {
    return ir.CreateUnaryIntrinsic(Intrinsic::ctpop, ballot(ir, condition));
  }

  Value* lanes_before(IrBuilder& ir, Value* condition) const override {
    Value* const lower = ir.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_lanemask_lt, {});
    return ir.CreateUnaryIntrinsic(Intrinsic::ctpop, ir.CreateAnd(ballot(ir, condition), lower));
  }

  Value* team_rank(IrBuilder& ir) const override {
    return ir.CreateURem(thread(ir), ir.getInt32(team_size()));
  }

  void team_barrier(IrBuilder& ir) const override {
    ir.CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, {whole_warp(ir)});
  }

  // The hardware moves 32 bits at a time.
  Value* team_shuffle(IrBuilder& ir, Value* value, Value* rank) const override {
    Value* const within_team = ir.getInt32((warp_size - team_size()) << 8 | (warp_size - 1));
    const unsigned width = value->getType()->getScalarSizeInBits();
    Value* const own = ir.CreateZExt(ir.CreateBitCast(value, ir.getIntNTy(width)), ir.getInt64Ty());
    Value* other = ir.getInt64(0);
    for (unsigned shift = 0; shift < width; shift += 32) {
      Value* const word = ir.CreateIntrinsic(
          Intrinsic::nvvm_shfl_sync_idx_i32,
          {whole_warp(ir), ir.CreateTrunc(ir.CreateLShr(own, shift), ir.getInt32Ty()), rank, within_team});
      other = ir.CreateOr(other, ir.CreateShl(ir.CreateZExt(word, ir.getInt64Ty()), shift));
    }
    return ir.CreateBitCast(ir.CreateTrunc(other, ir.getIntNTy(width)), value->getType());
  }

  Value* in_one_lane(IrBuilder& ir, llvm::function_ref<Value*()> once) const override {
    Value* const result = new_slot(ir, ir.getInt32Ty());
    ir.CreateStore(ir.getInt32(0), result);
    branch(ir, ir.CreateIsNull(thread(ir)), [&] { ir.CreateStore(once(), result); });
    return ir.CreateIntrinsic(
        Intrinsic::nvvm_shfl_sync_idx_i32,
        {whole_warp(ir), ir.CreateLoad(ir.getInt32Ty(), result), ir.getInt32(0), ir.getInt32(warp_size - 1)});
  }

  Value* function(IrBuilder& ir, Op op, llvm::ArrayRef<Value*> operands) const override {
    Value* const x = operands.front();
    const bool is_single = x->getType()->isFloatTy();
    if (op == Op::fma) return ir.CreateFMA(x, operands[1], operands[2]);
    if (op == Op::reciprocal) return gpu::reciprocal(ir, x);
    if ((op == Op::exp2 || op == Op::log || op == Op::log2) && !is_single && layout_.rolls_stages)
      return gpu::call_outlinable(ir, op, x);
    if (op == Op::exp2) return gpu::exp2(ir, x);
    if ((op == Op::log || op == Op::log2) && !is_single) return gpu::logarithm(ir, op, x);
    if (op == Op::rsqrt) return gpu::rsqrt(ir, x);

    const std::string name = fmt::format("__nv_{}{}", info(op).c_name(), is_single ? "f" : "");
    auto* const type =
        llvm::FunctionType::get(x->getType(), std::vector(operands.size(), x->getType()), false);
    return ir.CreateCall(ir.GetInsertBlock()->getModule()->getOrInsertFunction(name, type), operands);
  }

  Value* extreme(IrBuilder& ir, Op op, Value* a, Value* b) const override {
    return gpu::extreme(ir, op, a, b);
  }

  Value* estimate(IrBuilder& ir, kernel::Opcode code, Value* x) const override {
    if (code == kernel::Opcode::estimate_exp2) return gpu::estimate_exp2(ir, x);
    if (code == kernel::Opcode::estimate_log2) return gpu::estimate_log2(ir, x);
    return gpu::estimate_reciprocal(ir, x);
  }

 private:
  static Value* whole_warp(IrBuilder& ir) { return ir.getInt32(0xffffffff); }

  // A block is then one warp, which has it to itself.
  static Value* shared_memory(IrBuilder& ir, std::int64_t bytes) {
    ir.GetInsertBlock()->getParent()->addFnAttr("nvvm.maxntid", std::to_string(warp_size));
    llvm::Type* const type = llvm::ArrayType::get(ir.getInt64Ty(), bytes / 8);
    return new llvm::GlobalVariable(*ir.GetInsertBlock()->getModule(), type, false,
                                    llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type), "frame",
                                    nullptr, llvm::GlobalValue::NotThreadLocal, shared_address_space);
  }

  static Value* thread(IrBuilder& ir) { return ir.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_laneid, {}); }

  // A team's last thread votes for it, so that none of its threads counts it as a lower lane.
  Value* ballot(IrBuilder& ir, Value* condition) const {
    std::uint32_t voters = 0;
    for (int last = team_size() - 1; last < warp_size; last += team_size()) voters |= 1U << last;
    return ir.CreateAnd(ir.CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {whole_warp(ir), condition}),
                        voters);
  }

  GpuOptions options_;
  kernel::Layout layout_;
};

void link_libdevice(llvm::Module& module) {
  const auto is_from_library = [](const llvm::Function& function) {
    return function.getName().starts_with("__");
  };
  if (llvm::none_of(module, is_from_library)) return;

  const llvm::MemoryBufferRef bitcode(libdevice_files().front().content, "libdevice");
  std::unique_ptr<llvm::Module> library =
      llvm::cantFail(llvm::getLazyBitcodeModule(bitcode, module.getContext()));
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  ensure(!llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded),
         "cannot link libdevice");
  for (llvm::Function& function : module)
    if (!function.isDeclaration() && is_from_library(function))
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
}

}  // namespace

MachineCode compile_for_gpu(std::span<const kernel::Kernel> kernels, const GpuOptions& options) {
  Backend backend("nvptx64-nvidia-cuda", options.arch, "");
  backend.emit(kernels, GpuTarget(options, kernels.front().layout));
  gpu::outline_calls(backend.module());
  link_libdevice(backend.module());
  backend.optimise(
      "nvvm-reflect,always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop("
      "loop-rotate),simplifycfg,adce),globaldce");
  gpu::absorb_quarters(backend.module());
  // In short code, the loads' latency would cost more than the instructions that they save.
  if (kernels.front().layout.rolls_stages) gpu::pool_literals(backend.module());
  return backend.finish(options.format == OutputFormat::llvm_ir ? OutputFormat::llvm_ir
                                                                : OutputFormat::assembly);
}

}  // namespace odec::codegen
