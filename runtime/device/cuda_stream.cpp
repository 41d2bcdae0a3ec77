#include "runtime/device/cuda_stream.h"

#include <algorithm>
#include <climits>
#include <thread>
#include <utility>

#include "runtime/device/grid.h"
#include "runtime/device/pool.h"

namespace odec::cuda {
namespace {

// A nap costs a thousandth of work that has already taken this long.
constexpr std::chrono::microseconds nap(50), long_work = 1000 * nap;

std::shared_ptr<CUevent_st> new_event(CUcontext context) {
  CUevent event = nullptr;
  ODEC_CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return own(context, event, driver().cuEventDestroy_);
}

class CudaStream : public Stream {
 public:
  CudaStream(Device& device, SharedGpu& gpu, CUstream side, std::optional<std::uintptr_t> borrowed)
      : device_(device),
        gpu_(gpu),
        context_(gpu.context()),
        own_(borrowed ? nullptr : new_stream(context_)),
        stream_(borrowed ? std::bit_cast<CUstream>(*borrowed) : own_.get()),
        side_(side),
        inputs_ready_(new_event(context_)),
        first_start_(new_event(context_)),
        last_end_(new_event(context_)),
        queue_(device.allocate(sizeof(abi::Queue))),
        mirror_block_(device.allocate_on_host(sizeof(Mirror))),
        mirror_(*new (mirror_block_.get()) Mirror) {}
  ~CudaStream() override { CudaStream::cancel(); }

  void copy(const Copy& copy) override {
    if (copy.bytes == 0 || copy.rows == 0) return;
    const Current current(context_);
    end_kernels();
    note_work();
    const CUdeviceptr to = address_of(copy.to), from = address_of(copy.from);
    if (copy.rows == 1 || (copy.to_pitch == copy.bytes && copy.from_pitch == copy.bytes)) {
      ODEC_CUDA(cuMemcpyAsync, to, from, copy.bytes * copy.rows, stream_);
    } else if (!copy_at_once(copy)) {
      for (std::int64_t row = 0; row < copy.rows; ++row)
        ODEC_CUDA(cuMemcpyAsync, to + row * copy.to_pitch, from + row * copy.from_pitch, copy.bytes, stream_);
    }
  }

  void zero(void* memory, std::int64_t bytes) override {
    const Current current(context_);
    end_kernels();
    note_work();
    ODEC_CUDA(cuMemsetD8Async, address_of(memory), 0, bytes, stream_);
  }

  void follow_default_stream() override {
    const Current current(context_);
    ODEC_CUDA(cuEventRecord, inputs_ready_.get(), CU_STREAM_LEGACY);
    ODEC_CUDA(cuStreamWaitEvent, stream_, inputs_ready_.get(), 0);
  }

  // Polls, because the driver's own wait cannot be interrupted. It sleeps only once a nap is short beside the
  // work, since the next launch may be waiting for the answer.
  bool wait(WallClock::duration patience) override {
    const Current current(context_);
    end_kernels();
    for (const auto start = WallClock::now(); busy_;) {
      const CUresult state = ODEC_CUDA_TRY(cuStreamQuery, stream_);
      if (state != CUDA_ERROR_NOT_READY) {
        check(state, "a kernel or a copy");
        note_idle();
      } else if (const auto now = WallClock::now(); now - start > patience) {
        return false;
      } else if (now - busy_since_ > long_work) {
        std::this_thread::sleep_for(nap);
      } else {
        std::this_thread::yield();
      }
    }
    return true;
  }

  abi::Queue queue() override {
    if (!solving_) return mirror_.ended;
    const Current current(context_);
    ODEC_CUDA(cuMemcpyAsync, address_of(&mirror_.running), address_of(queue_.get()), sizeof(abi::Queue),
              side_);
    ODEC_CUDA(cuStreamSynchronize, side_);
    return mirror_.running;
  }

  // By a copy, since a memset would wait for the multiprocessors that the kernel holds. It is repeated
  // because the kernel may not have started yet.
  void cancel() noexcept override {
    if (!busy_) return;
    const Current current(context_);
    const CUdeviceptr flag = address_of(queue_.get()) + offsetof(abi::Queue, cancelled);
    while (ODEC_CUDA_TRY(cuStreamQuery, stream_) == CUDA_ERROR_NOT_READY) {
      ODEC_CUDA_TRY(cuMemcpyAsync, flag, address_of(&mirror_.one), sizeof mirror_.one, side_);
      ODEC_CUDA_TRY(cuStreamSynchronize, side_);
      std::this_thread::sleep_for(nap);
    }
    ODEC_CUDA_TRY(cuStreamSynchronize, stream_);
    note_idle();
    end_is_due_ = queue_is_fresh_ = false;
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
    abi::Queue running, ended, fresh;
    std::int32_t one = 1;
  };

  void note_work() {
    if (std::exchange(busy_, true)) return;
    busy_since_ = WallClock::now();
    ++gpu_.busy_streams;
  }

  void note_idle() {
    busy_ = solving_ = false;
    --gpu_.busy_streams;
  }

  // An event between two kernels would hold up the second, so only the last of a row gets one.
  void end_kernels() {
    if (std::exchange(end_is_due_, false)) ODEC_CUDA(cuEventRecord, last_end_.get(), stream_);
  }

  // The driver has a largest pitch, and within a device it may refuse any that it did not choose itself.
  bool copy_at_once(const Copy& copy) {
    if (std::max(copy.to_pitch, copy.from_pitch) > INT_MAX) return false;
    const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .srcDevice = address_of(copy.from),
                             .srcPitch = static_cast<std::size_t>(copy.from_pitch),
                             .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .dstDevice = address_of(copy.to),
                             .dstPitch = static_cast<std::size_t>(copy.to_pitch),
                             .WidthInBytes = static_cast<std::size_t>(copy.bytes),
                             .Height = static_cast<std::size_t>(copy.rows)};
    const CUresult result = ODEC_CUDA_TRY(cuMemcpy2DAsync, &rows, stream_);
    if (result != CUDA_ERROR_INVALID_VALUE) check(result, "cuMemcpy2DAsync");
    return result == CUDA_SUCCESS;
  }

  // By a copy too: behind a memset, this stream's downloads would wait for another stream's kernel.
  void refresh_queue() { copy({queue_.get(), &mirror_.fresh, sizeof(abi::Queue)}); }

  void launch_bytes(const LoadedKernel& kernel, abi::Launch& launch, std::size_t /*size*/,
                    std::int64_t workspace_limit) override {
    const Current current(context_);
    const Grid grid = lay_out_grid(kernel, launch.runs, workspace_limit, device_.multiprocessors);
    launch.queue = address_of(queue_.get());
    launch.grab = grid.grab;
    launch.workspace = address_of(workspace_.reserve(grid.warps() * kernel.workspace_bytes,
                                                     [&](auto bytes) { return device_.allocate(bytes); }));
    note_work();
    if (!std::exchange(queue_is_fresh_, true)) refresh_queue();
    if (!std::exchange(launched_, true)) ODEC_CUDA(cuEventRecord, first_start_.get(), stream_);
    void* parameter = &launch;
    ODEC_CUDA(cuLaunchKernel, static_cast<CUfunction>(kernel.entry), grid.blocks, 1, 1,
              grid.warps_per_block * warp, 1, 1, 0, stream_, &parameter, nullptr);
    end_is_due_ = true;
    if (!kernel.persistent) return;
    solving_ = true;
    copy({&mirror_.ended, queue_.get(), sizeof(abi::Queue)});
    // Afterwards, where it delays no kernel.
    refresh_queue();
  }

  Device& device_;
  SharedGpu& gpu_;
  CUcontext context_;
  std::shared_ptr<CUstream_st> own_;
  CUstream stream_;
  CUstream side_;
  std::shared_ptr<CUevent_st> inputs_ready_, first_start_, last_end_;
  Allocation queue_, mirror_block_;
  Mirror& mirror_;
  Buffer workspace_;
  WallClock::time_point busy_since_;
  bool busy_ = false, solving_ = false, launched_ = false, end_is_due_ = false, queue_is_fresh_ = false;
};

}  // namespace

std::shared_ptr<CUstream_st> new_stream(CUcontext context) {
  CUstream stream = nullptr;
  ODEC_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(context, stream, driver().cuStreamDestroy_);
}

std::unique_ptr<Stream> make_stream(Device& device, SharedGpu& gpu, CUstream side,
                                    std::optional<std::uintptr_t> borrowed) {
  return std::make_unique<CudaStream>(device, gpu, side, borrowed);
}

}  // namespace odec::cuda
