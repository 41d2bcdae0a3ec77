#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>
#include <utility>

#include "compiler/support/errors.h"
#include "runtime/device/cuda_driver.h"
#include "runtime/device/device.h"
#include "runtime/device/pool.h"

namespace odec {
namespace {

using cuda::Current;

constexpr int warp = 32;

// Owns a handle of the driver.
template <class Object>
std::shared_ptr<Object> own(CUcontext context, Object* handle, CUresult (*destroy)(Object*)) {
  return {handle, [=](Object* object) {
            const Current current(context);
            destroy(object);
          }};
}

std::shared_ptr<CUstream_st> new_stream(CUcontext context) {
  CUstream stream = nullptr;
  ODEC_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(context, stream, cuda::driver().cuStreamDestroy_);
}

std::shared_ptr<CUevent_st> new_event(CUcontext context) {
  CUevent event = nullptr;
  ODEC_CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return own(context, event, cuda::driver().cuEventDestroy_);
}

class CudaStream : public Stream {
 public:
  // Needs the context to be current.
  CudaStream(Device& device, CUcontext context, std::optional<std::uintptr_t> borrowed)
      : device_(device),
        context_(context),
        own_(borrowed ? nullptr : new_stream(context)),
        stream_(borrowed ? std::bit_cast<CUstream>(*borrowed) : own_.get()),
        side_(new_stream(context)),
        inputs_ready_(new_event(context)),
        first_start_(new_event(context)),
        last_end_(new_event(context)),
        queue_(device.allocate(sizeof(abi::Queue))),
        mirror_block_(device.allocate_on_host(sizeof(Mirror))),
        mirror_(*new (mirror_block_.get()) Mirror) {}
  ~CudaStream() override { CudaStream::cancel(); }

  void copy(const Copy& copy) override {
    if (copy.bytes == 0 || copy.rows == 0) return;
    const Current current(context_);
    busy_ = true;
    const CUdeviceptr to = address_of(copy.to), from = address_of(copy.from);
    if (copy.rows == 1 || (copy.to_pitch == copy.bytes && copy.from_pitch == copy.bytes)) {
      ODEC_CUDA(cuMemcpyAsync, to, from, copy.bytes * copy.rows, stream_);
    } else if (std::max(copy.to_pitch, copy.from_pitch) > INT_MAX) {  // the largest pitch that a GPU takes
      for (std::int64_t row = 0; row < copy.rows; ++row)
        ODEC_CUDA(cuMemcpyAsync, to + row * copy.to_pitch, from + row * copy.from_pitch, copy.bytes, stream_);
    } else {
      const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                               .srcDevice = from,
                               .srcPitch = static_cast<std::size_t>(copy.from_pitch),
                               .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                               .dstDevice = to,
                               .dstPitch = static_cast<std::size_t>(copy.to_pitch),
                               .WidthInBytes = static_cast<std::size_t>(copy.bytes),
                               .Height = static_cast<std::size_t>(copy.rows)};
      ODEC_CUDA(cuMemcpy2DAsync, &rows, stream_);
    }
  }

  void zero(void* memory, std::int64_t bytes) override {
    const Current current(context_);
    busy_ = true;
    ODEC_CUDA(cuMemsetD8Async, address_of(memory), 0, bytes, stream_);
  }

  void follow_default_stream() override {
    const Current current(context_);
    ODEC_CUDA(cuEventRecord, inputs_ready_.get(), CU_STREAM_LEGACY);
    ODEC_CUDA(cuStreamWaitEvent, stream_, inputs_ready_.get(), 0);
  }

  // Polls, because the driver's own wait cannot be interrupted. Past a few milliseconds it sleeps in between.
  bool wait(Clock::duration patience) override {
    const Current current(context_);
    for (const auto start = Clock::now(); busy_;) {
      const CUresult state = ODEC_CUDA_TRY(cuStreamQuery, stream_);
      if (state != CUDA_ERROR_NOT_READY) {
        cuda::check(state, "a kernel or a copy");
        busy_ = solving_ = false;
      } else if (const auto waited = Clock::now() - start; waited > patience) {
        return false;
      } else if (waited > std::chrono::milliseconds(4)) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
    return true;
  }

  abi::Queue queue() override {
    if (!solving_) return mirror_.ended;
    const Current current(context_);
    ODEC_CUDA(cuMemcpyAsync, address_of(&mirror_.running), address_of(queue_.get()), sizeof(abi::Queue),
              side_.get());
    ODEC_CUDA(cuStreamSynchronize, side_.get());
    return mirror_.running;
  }

  // By a copy, since a memset would wait for the multiprocessors that the kernel holds. It is repeated
  // because the kernel may not have started yet.
  void cancel() noexcept override {
    const Current current(context_);
    const CUdeviceptr flag = address_of(queue_.get()) + offsetof(abi::Queue, cancelled);
    while (busy_ && ODEC_CUDA_TRY(cuStreamQuery, stream_) == CUDA_ERROR_NOT_READY) {
      ODEC_CUDA_TRY(cuMemcpyAsync, flag, address_of(&mirror_.one), sizeof mirror_.one, side_.get());
      ODEC_CUDA_TRY(cuStreamSynchronize, side_.get());
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    if (busy_) ODEC_CUDA_TRY(cuStreamSynchronize, stream_);
    busy_ = solving_ = queue_is_zero_ = false;
  }

  void reset_clock() override { launched_ = false; }

  double milliseconds_since(const Stream& first) const override {
    const auto& other = static_cast<const CudaStream&>(first);
    const Current current(context_);
    float elapsed = 0;
    if (launched_ && other.launched_)
      ODEC_CUDA(cuEventElapsedTime, &elapsed, other.first_start_.get(), last_end_.get());
    return elapsed;
  }

 private:
  // In pinned memory.
  struct Mirror {
    abi::Queue running, ended;
    std::int32_t one = 1;
  };

  // Sets the rest of `launch`, and returns the number of blocks.
  std::int64_t lay_out_grid(const Kernel& kernel, abi::Launch& launch, std::int64_t workspace_limit) {
    const std::int64_t per_block = kernel.block_size / warp, needed = divide_up(launch.runs, kernel.lanes);
    std::int64_t blocks = divide_up(std::min(needed, kernel.resident_groups), per_block);
    if (const std::int64_t per_block_bytes = per_block * kernel.workspace_bytes; per_block_bytes > 0) {
      blocks = std::clamp<std::int64_t>(workspace_limit / per_block_bytes, 1, blocks);
      launch.workspace = address_of(
          workspace_.reserve(blocks * per_block_bytes, [&](auto bytes) { return device_.allocate(bytes); }));
    }
    const std::int64_t turns = divide_up(needed, blocks * per_block);
    // Each warp comes back to the queue many times, so that all of them end together.
    launch.grab = kernel.lanes * (kernel.persistent ? std::clamp<std::int64_t>(turns / 8, 1, 8) : turns);
    launch.queue = address_of(queue_.get());
    return blocks;
  }

  void launch_bytes(const Kernel& kernel, abi::Launch& launch, std::size_t /*size*/,
                    std::int64_t workspace_limit) override {
    const Current current(context_);
    const std::int64_t blocks = lay_out_grid(kernel, launch, workspace_limit);
    busy_ = true;
    if (!std::exchange(queue_is_zero_, true)) zero(queue_.get(), sizeof(abi::Queue));
    if (!std::exchange(launched_, true)) ODEC_CUDA(cuEventRecord, first_start_.get(), stream_);
    void* parameter = &launch;
    ODEC_CUDA(cuLaunchKernel, static_cast<CUfunction>(kernel.entry), blocks, 1, 1, kernel.block_size, 1, 1, 0,
              stream_, &parameter, nullptr);
    ODEC_CUDA(cuEventRecord, last_end_.get(), stream_);
    if (!kernel.persistent) return;
    solving_ = true;
    copy({&mirror_.ended, queue_.get(), sizeof(abi::Queue)});
    // Afterwards, where it delays no kernel.
    zero(queue_.get(), sizeof(abi::Queue));
  }

  Device& device_;
  CUcontext context_;
  std::shared_ptr<CUstream_st> own_;
  CUstream stream_;
  std::shared_ptr<CUstream_st> side_;  // reaches the queue while a kernel runs
  std::shared_ptr<CUevent_st> inputs_ready_, first_start_, last_end_;
  Block queue_, mirror_block_;
  Mirror& mirror_;
  Buffer workspace_;
  bool busy_ = false, solving_ = false, launched_ = false, queue_is_zero_ = false;
};

void* allocated_or_null(CUresult result, void* memory, const char* call) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  cuda::check(result, call);
  return memory;
}

Pool::Source device_memory(CUcontext context, const std::string& name) {
  return {[=](std::int64_t bytes) {
            const Current current(context);
            CUdeviceptr memory = 0;
            const CUresult result = ODEC_CUDA_TRY(cuMemAlloc, &memory, bytes);
            return allocated_or_null(result, std::bit_cast<void*>(memory), "cuMemAlloc");
          },
          [=](void* memory, std::int64_t /*bytes*/) {
            const Current current(context);
            ODEC_CUDA_TRY(cuMemFree, address_of(memory));
          },
          "the memory of " + name};
}

Pool::Source pinned_memory(CUcontext context) {
  return {[=](std::int64_t bytes) {
            const Current current(context);
            void* memory = nullptr;
            const CUresult result = ODEC_CUDA_TRY(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
            return allocated_or_null(result, memory, "cuMemHostAlloc");
          },
          [=](void* memory, std::int64_t /*bytes*/) {
            const Current current(context);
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
    if (capability < 75)
      throw UserError(fmt::format("{} is sm_{}, and odec needs sm_75; use --device cpu", name, capability));
    architecture = fmt::format("sm_{}", std::min(capability, 90));
    multiprocessors_ = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    width = 1024 * multiprocessors_;
    // The context that PyTorch, CuPy and JAX use too. It is never released: results may outlive the device,
    // and opening it again would take a third of a second.
    ODEC_CUDA(cuDevicePrimaryCtxRetain, &context_, handle_);
    memory_ = std::make_shared<Pool>(device_memory(context_, name));
    pinned_ = std::make_shared<Pool>(pinned_memory(context_));
  }

  MemoryState memory() const override {
    const Current current(context_);
    std::size_t available = 0, total = 0;
    ODEC_CUDA(cuMemGetInfo, &available, &total);
    return {static_cast<std::int64_t>(available) + memory_->idle_bytes(), static_cast<std::int64_t>(total)};
  }

  Block allocate(std::int64_t bytes) override { return memory_->allocate(bytes); }
  Block allocate_on_host(std::int64_t bytes) override { return pinned_->allocate(bytes); }

  std::shared_ptr<void> load(const std::string& code) override {
    const Current current(context_);
    std::array<char, 2048> log{};
    std::array keys{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
    CUmodule module = nullptr;
    const CUresult result =
        ODEC_CUDA_TRY(cuModuleLoadDataEx, &module, code.c_str(), keys.size(), keys.data(), values.data());
    cuda::check(result, fmt::format("loading the program{}{}", log[0] != 0 ? ": " : "", log.data()).c_str());
    return own(context_, module, cuda::driver().cuModuleUnload_);
  }

  Kernel kernel(const std::shared_ptr<void>& module, std::string_view kernel_name,
                const KernelShape& shape) override {
    const Current current(context_);
    CUfunction function = nullptr;
    ODEC_CUDA(cuModuleGetFunction, &function, static_cast<CUmodule>(module.get()),
              std::string(kernel_name).c_str());
    int largest = 0, blocks = 0;
    ODEC_CUDA(cuFuncGetAttribute, &largest, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    Kernel found{shape, function, 0, module};
    found.block_size = std::min(shape.block_size, largest / warp * warp);
    ODEC_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, found.block_size, 0);
    found.resident_groups = std::int64_t{std::max(blocks, 1)} * multiprocessors_ * found.block_size / warp;
    return found;
  }

  std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> borrowed) override {
    const Current current(context_);
    return std::make_unique<CudaStream>(*this, context_, borrowed);
  }

 private:
  int attribute(CUdevice_attribute which) const {
    int value = 0;
    ODEC_CUDA(cuDeviceGetAttribute, &value, which, handle_);
    return value;
  }

  CUdevice handle_ = 0;
  CUcontext context_ = nullptr;
  int multiprocessors_ = 0;
  std::shared_ptr<Pool> memory_, pinned_;
};

}  // namespace

GpuCensus count_gpus() {
  if (!cuda::driver().problem.empty()) return {0, cuda::driver().problem};
  int count = 0;
  ODEC_CUDA(cuDeviceGetCount, &count);
  return {count, "the CUDA driver finds no device"};
}

std::unique_ptr<Device> open_gpu(int number) { return std::make_unique<Gpu>(number); }

}  // namespace odec
