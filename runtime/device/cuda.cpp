#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/abi/targets.h"
#include "runtime/device/cuda_stream.h"
#include "runtime/device/grid.h"
#include "runtime/device/pool.h"
#include "runtime/platform/process.h"

namespace odec {
namespace {

using cuda::Current;
using PendingContext = std::shared_future<CUcontext>;

void* allocated_or_null(CUresult result, void* memory, const char* call) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  cuda::check(result, call);
  return memory;
}

Pool::Allocator device_memory(const PendingContext& context, const std::string& name) {
  return {[=](std::int64_t bytes) {
            const Current current(context.get());
            CUdeviceptr memory = 0;
            const CUresult result = ODEC_CUDA_TRY(cuMemAlloc, &memory, bytes);
            return allocated_or_null(result, std::bit_cast<void*>(memory), "cuMemAlloc");
          },
          [=](void* memory, std::int64_t /*bytes*/) {
            const Current current(context.get());
            ODEC_CUDA_TRY(cuMemFree, address_of(memory));
          },
          "the memory of " + name};
}

Pool::Allocator pinned_memory(const PendingContext& context) {
  return {[=](std::int64_t bytes) {
            const Current current(context.get());
            void* memory = nullptr;
            const CUresult result = ODEC_CUDA_TRY(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
            return allocated_or_null(result, memory, "cuMemHostAlloc");
          },
          [=](void* memory, std::int64_t /*bytes*/) {
            const Current current(context.get());
            ODEC_CUDA_TRY(cuMemFreeHost, memory);
          },
          "the host's pinned memory"};
}

class Gpu : public Device {
 public:
  explicit Gpu(int number) {
    gpu = number;
    ODEC_CUDA(cuDeviceGet, &handle_, number);
    std::array<char, 256> product{};
    ODEC_CUDA(cuDeviceGetName, product.data(), product.size(), handle_);
    name = fmt::format("gpu:{} ({})", number, product.data());
    const int capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    for (const std::string_view known : abi::gpu_architectures)
      if (parse_number(known.substr(known.find('_') + 1)) <= capability) architecture = known;
    if (architecture.empty())
      throw UserError(fmt::format("{} is sm_{}, and odec needs {}; use --device cpu", name, capability,
                                  abi::gpu_architectures[0]));
    multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    most_warps = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / warp;
    width = std::int64_t{1024} * multiprocessors;
    peak = roofline(capability);
    // The context that PyTorch, CuPy and JAX use too. Opening it takes a third of a second, in which a model
    // can be compiled. It is never released, since results may outlive the device.
    context_ = std::async(std::launch::async, [handle = handle_] {
      CUcontext context = nullptr;
      ODEC_CUDA(cuDevicePrimaryCtxRetain, &context, handle);
      return context;
    });
    memory_ = std::make_shared<Pool>(device_memory(context_, name));
    pinned_ = std::make_shared<Pool>(pinned_memory(context_));
  }

  MemoryState memory() const override {
    const Current current(context_.get());
    std::size_t available = 0, total = 0;
    ODEC_CUDA(cuMemGetInfo, &available, &total);
    return {static_cast<std::int64_t>(available) + memory_->idle_bytes(), static_cast<std::int64_t>(total)};
  }

  Allocation allocate(std::int64_t bytes) override { return memory_->allocate(bytes); }

  // A system may pin much less than it has, as WSL does. Copies to other memory are only slower.
  Allocation allocate_on_host(std::int64_t bytes) override try {
    return pinned_->allocate(bytes);
  } catch (const OutOfMemory&) {
    return pageable_->allocate(bytes);
  }

  std::shared_ptr<void> load(const std::string& code) override {
    const Current current(context_.get());
    std::array<char, 2048> log{};
    std::array keys{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
    CUmodule module = nullptr;
    const CUresult result =
        ODEC_CUDA_TRY(cuModuleLoadDataEx, &module, code.c_str(), keys.size(), keys.data(), values.data());
    cuda::check(result, fmt::format("loading the program{}{}", log[0] != 0 ? ": " : "", log.data()));
    return cuda::own(context_.get(), module, cuda::driver().cuModuleUnload_);
  }

  LoadedKernel kernel(const std::shared_ptr<void>& module, std::string_view kernel_name,
                      const KernelShape& shape) override {
    const Current current(context_.get());
    CUfunction function = nullptr;
    ODEC_CUDA(cuModuleGetFunction, &function, static_cast<CUmodule>(module.get()),
              std::string(kernel_name).c_str());
    LoadedKernel found{shape, function, module};
    found.registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
    found.local_bytes = attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    found.block_size = std::min(shape.block_size,
                                attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) / warp * warp);
    int blocks = 0;
    ODEC_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, found.block_size, 0);
    const std::int64_t most = std::max(blocks, 1) * found.block_size / warp;
    const std::int64_t private_bytes = std::int64_t{found.local_bytes} * warp + shape.workspace_bytes;
    const std::int64_t warps =
        shape.resident_warps > 0
            ? std::min(shape.resident_warps, most)
            : warps_within_cache(most, attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) / multiprocessors,
                                 private_bytes);
    found.resident_groups = warps * multiprocessors;
    found.most_groups = most * multiprocessors;
    if (private_bytes > 0) prefer_l1(function, std::max<std::int64_t>(blocks, warps));
    return found;
  }

  std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> borrowed) override {
    const Current current(context_.get());
    if (!side_) side_ = cuda::new_stream(context_.get());
    return cuda::make_stream(*this, context_.get(), side_.get(), borrowed);
  }

 private:
  int attribute(CUdevice_attribute which) const {
    int value = 0;
    ODEC_CUDA(cuDeviceGetAttribute, &value, which, handle_);
    return value;
  }

  static int attribute(CUfunction function, CUfunction_attribute which) {
    int value = 0;
    ODEC_CUDA(cuFuncGetAttribute, &value, which, function);
    return value;
  }

  // Clocks are in kilohertz, and memory moves data twice in a cycle.
  Roofline roofline(int capability) const {
    const double lanes = capability <= 80 ? 64 : 128;
    const double f32 = 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * lanes * multiprocessors;
    return {f32, f32 / attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
            2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8};
  }

  // L1 is what shared memory leaves. Asking for none of that would cost occupancy, because the driver
  // reserves some for each block.
  void prefer_l1(CUfunction function, std::int64_t blocks) const {
    const std::int64_t shared = blocks * (attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) +
                                          attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK));
    const std::int64_t percent =
        divide_up(100 * shared, attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
    ODEC_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
              std::min<std::int64_t>(percent, 100));
  }

  CUdevice handle_ = 0;
  PendingContext context_;
  std::shared_ptr<CUstream_st> side_;
  std::shared_ptr<Pool> memory_, pinned_, pageable_ = std::make_shared<Pool>(Pool::host_pages());
};

}  // namespace

GpuCensus count_gpus() {
  const cuda::Driver& driver = cuda::driver();
  if (!driver.problem.empty()) return {0, driver.problem};
  if (driver.process != process_id()) return {0, cuda::after_fork};
  return {driver.devices, "the CUDA driver finds no device"};
}

std::unique_ptr<Device> open_gpu(int number) { return std::make_unique<Gpu>(number); }

}  // namespace odec
