// The CUDA driver, opened at run time so that one binary serves machines with and without a GPU.
#pragma once

#include <cuda.h>

#include <memory>
#include <string>
#include <string_view>

namespace odec::cuda {

// The first version, which every driver has.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

// cuda.h turns many of these names into versioned ones.
// clang-format off
#define ODEC_CUDA_FUNCTIONS(X)                                                                               \
  X(cuInit) X(cuGetErrorString) X(cuDriverGetVersion)                                                        \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute)                              \
  X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuFuncSetAttribute)                    \
  X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost)                              \
  X(cuMemcpyAsync) X(cuMemcpy2DAsync) X(cuMemsetD8Async)                                                     \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute)                       \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernel)                                           \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent)           \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventElapsedTime)
// clang-format on

struct Driver {
#define ODEC_MEMBER(function) decltype(&(function)) function##_ = nullptr;
  ODEC_CUDA_FUNCTIONS(ODEC_MEMBER)
#undef ODEC_MEMBER
  std::string problem;  // why it cannot be used; empty if it can
  int devices = 0;
  int process = 0;  // the only one in which it works
};

inline constexpr const char* after_fork =
    "CUDA does not work in a process that was forked after it had been used; start workers by `spawn`";

// Opened and initialised by the first call.
const Driver& driver();

// Throws OutOfMemory or std::runtime_error unless the call succeeded.
void check(CUresult result, std::string_view call);

#define ODEC_CUDA_TRY(function, ...) odec::cuda::driver().function##_(__VA_ARGS__)
#define ODEC_CUDA(function, ...) odec::cuda::check(odec::cuda::driver().function##_(__VA_ARGS__), #function)

// Makes a context current for a while, and leaves the thread as other libraries expect to find it. If that
// fails, so does the next call.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(ODEC_CUDA_TRY(cuCtxPushCurrent, context) == CUDA_SUCCESS) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (CUcontext popped = nullptr; pushed_) ODEC_CUDA_TRY(cuCtxPopCurrent, &popped);
  }

 private:
  bool pushed_;
};

// Owns a handle of the driver.
template <class Object>
std::shared_ptr<Object> own(CUcontext context, Object* handle, CUresult (*destroy)(Object*)) {
  return {handle, [=](Object* object) {
            const Current current(context);
            destroy(object);
          }};
}

}  // namespace odec::cuda
