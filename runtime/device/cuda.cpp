#include <fmt/format.h>

#include <algorithm>
#include <array>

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

int device_attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  ODEC_CUDA(cuDeviceGetAttribute, &value, which, device);
  return value;
}

// Such as 90 for sm_90.
int compute_capability(CUdevice device) {
  return 10 * device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

// A multiprocessor has 64 f32 lanes up to sm_80, and 128 after. Clocks are in kilohertz, and memory moves
// data twice in a cycle.
Roofline roofline(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    return static_cast<double>(device_attribute(device, which));
  };
  const double lanes =
      (compute_capability(device) <= 80 ? 64 : 128) * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const double f32 = 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * lanes;
  return {f32, f32 / attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
          2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
              attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8};
}

// Half of what it can hold, and enough to hide the latency of arithmetic.
constexpr std::int64_t runs_to_fill_a_multiprocessor = 1024;

class Gpu : public Device {
 public:
  explicit Gpu(int number) {
    gpu = number;
    ODEC_CUDA(cuDeviceGet, &handle_, number);
    std::array<char, 256> product{};
    ODEC_CUDA(cuDeviceGetName, product.data(), product.size(), handle_);
    name = fmt::format("gpu:{} ({})", number, product.data());
    const int capability = compute_capability(handle_);
    for (const std::string_view known : abi::gpu_architectures)
      if (parse_number(known.substr(known.find('_') + 1)) <= capability) architecture = known;
    if (architecture.empty())
      throw UserError(fmt::format("{} is sm_{}, and odec needs {}; use --device cpu", name, capability,
                                  abi::gpu_architectures[0]));
    multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    most_warps = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / warp;
    width = runs_to_fill_a_multiprocessor * multiprocessors;
    peak = roofline(handle_);
    has_watchdog = attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0;
    shared_ = cuda::SharedGpu::open(handle_);
    memory_ = std::make_shared<Pool>(shared_->device_memory(name));
  }

  MemoryState memory() const override {
    const Current current(shared_->context());
    std::size_t available = 0, total = 0;
    ODEC_CUDA(cuMemGetInfo, &available, &total);
    return {static_cast<std::int64_t>(available) + memory_->idle_bytes(), static_cast<std::int64_t>(total)};
  }

  Allocation allocate(std::int64_t bytes) override { return memory_->allocate(bytes); }

  // A system may pin much less than it has, as WSL does. Copies to other memory are only slower.
  Allocation allocate_on_host(std::int64_t bytes) override try {
    return shared_->pinned().allocate(bytes);
  } catch (const OutOfMemory&) {
    return pageable_->allocate(bytes);
  }

  void release_stale_memory() override {
    pageable_->release_stale();
    if (shared_->busy_streams > 0) return;
    memory_->release_stale();
    shared_->pinned().release_stale();
  }

  void release_idle_memory() override { memory_->release_idle(); }

  std::shared_ptr<void> load(const std::string& code) override { return shared_->load(code); }

  LoadedKernel kernel(const std::shared_ptr<void>& module, std::string_view kernel_name,
                      const KernelShape& shape) override {
    const Current current(shared_->context());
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
    found.most_blocks = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
    found.most_groups = most * multiprocessors;
    if (private_bytes > 0) prefer_l1(function, std::max<std::int64_t>(blocks, warps));
    return found;
  }

  std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> borrowed) override {
    const Current current(shared_->context());
    if (!side_) side_ = cuda::new_stream(shared_->context());
    return cuda::make_stream(*this, *shared_, side_.get(), borrowed);
  }

 private:
  int attribute(CUdevice_attribute which) const { return device_attribute(handle_, which); }

  static int attribute(CUfunction function, CUfunction_attribute which) {
    int value = 0;
    ODEC_CUDA(cuFuncGetAttribute, &value, which, function);
    return value;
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
  std::shared_ptr<cuda::SharedGpu> shared_;
  std::shared_ptr<CUstream_st> side_;
  std::shared_ptr<Pool> memory_, pageable_ = std::make_shared<Pool>(Pool::host_pages());
};

}  // namespace

GpuCensus count_gpus() {
  const cuda::Driver& driver = cuda::driver();
  if (!driver.problem.empty()) return {0, driver.problem};
  if (driver.process != process_id()) return {0, cuda::after_fork};
  return {driver.devices, "the CUDA driver finds no device"};
}

Roofline gpu_peak(int number) {
  CUdevice device = 0;
  ODEC_CUDA(cuDeviceGet, &device, number);
  return roofline(device);
}

std::unique_ptr<Device> open_gpu(int number) { return std::make_unique<Gpu>(number); }

}  // namespace odec
