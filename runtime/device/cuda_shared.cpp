#include "runtime/device/cuda_shared.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace odec::cuda {
namespace {

// A job takes up to five.
constexpr std::size_t modules_kept = 32;
// While no solver is left.
constexpr std::int64_t pinned_bytes_kept = 1 << 30;

// Real drivers refuse a large block with other errors than a lack of memory, such as INVALID_VALUE. One that
// is about the device itself comes back at the next call.
Pool::Allocator pinned_memory(const std::shared_future<CUcontext>& context) {
  return {[=](std::int64_t bytes) {
            const Current current(context.get());
            void* memory = nullptr;
            return ODEC_CUDA_TRY(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_PORTABLE) == CUDA_SUCCESS
                       ? memory
                       : nullptr;
          },
          [=](void* memory, std::int64_t /*bytes*/) {
            const Current current(context.get());
            ODEC_CUDA_TRY(cuMemFreeHost, memory);
          },
          "the host's pinned memory", true};
}

// The context that PyTorch, CuPy and JAX use too. Opening it takes a third of a second, in which a model can
// be compiled. It is never released, since results may outlive their solver.
CUcontext retain_primary_context(CUdevice device) {
  CUcontext context = nullptr;
  ODEC_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  return context;
}

}  // namespace

SharedGpu::SharedGpu(CUdevice device)
    : context_(std::async(std::launch::async, retain_primary_context, device)),
      pinned_(std::make_shared<Pool>(pinned_memory(context_))) {}

std::shared_ptr<SharedGpu> SharedGpu::open(CUdevice device) {
  struct Registry {
    std::mutex mutex;
    std::map<CUdevice, std::shared_ptr<SharedGpu>> gpus;
  };
  // Never destroyed, since the driver may have shut down before static objects do.
  static auto* const registry = new Registry;
  const std::lock_guard lock(registry->mutex);
  std::shared_ptr<SharedGpu>& gpu = registry->gpus[device];
  if (!gpu || gpu->has_failed()) gpu = std::make_shared<SharedGpu>(device);
  ++gpu->users_;
  gpu->pinned_->limit_idle(INT64_MAX);
  return {gpu.get(), [gpu](SharedGpu*) {
            // The process must not end while a thread is inside the driver.
            gpu->context_.wait();
            const std::lock_guard lock(registry->mutex);
            if (--gpu->users_ == 0) gpu->pinned_->limit_idle(pinned_bytes_kept);
          }};
}

bool SharedGpu::has_failed() const try {
  if (context_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) context_.get();
  return false;
} catch (const std::runtime_error&) {
  return true;
}

Pool::Allocator SharedGpu::device_memory(const std::string& device_name) const {
  return {[context = context_](std::int64_t bytes) -> void* {
            const Current current(context.get());
            CUdeviceptr memory = 0;
            const CUresult result = ODEC_CUDA_TRY(cuMemAlloc, &memory, bytes);
            if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
            check(result, "cuMemAlloc");
            return std::bit_cast<void*>(memory);
          },
          [context = context_](void* memory, std::int64_t /*bytes*/) {
            const Current current(context.get());
            ODEC_CUDA_TRY(cuMemFree, address_of(memory));
          },
          "the memory of " + device_name, true};
}

std::shared_ptr<void> SharedGpu::load(const std::string& ptx) {
  {
    const std::lock_guard lock(modules_mutex_);
    if (const auto known = std::ranges::find(modules_, ptx, &LoadedModule::ptx); known != modules_.end()) {
      modules_.splice(modules_.begin(), modules_, known);
      return known->handle;
    }
  }
  const Current current(context());
  std::array<char, 2048> log{};
  std::array keys{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result =
      ODEC_CUDA_TRY(cuModuleLoadDataEx, &module, ptx.c_str(), keys.size(), keys.data(), values.data());
  check(result, fmt::format("loading the program{}{}", log[0] != 0 ? ": " : "", log.data()));

  const std::lock_guard lock(modules_mutex_);
  modules_.push_front({ptx, own(context(), module, driver().cuModuleUnload_)});
  if (modules_.size() > modules_kept && busy_streams == 0) modules_.resize(modules_kept);
  return modules_.front().handle;
}

}  // namespace odec::cuda
