#pragma once

#include <atomic>
#include <future>
#include <list>

#include "runtime/device/cuda_driver.h"
#include "runtime/device/pool.h"

namespace odec::cuda {

// What all solvers of a process share on one GPU, and what outlasts them, because it takes far longer to make
// than a small solve: the context, loaded modules and pinned memory. Threads may share it.
class SharedGpu {
 public:
  // The context opens in the background. If that has failed, the next call tries again.
  static std::shared_ptr<SharedGpu> open(CUdevice device);

  explicit SharedGpu(CUdevice device);

  CUcontext context() const { return context_.get(); }
  Pool& pinned() const { return *pinned_; }
  // Each solver has a pool of its own for this, since other libraries may still be reading what it lent them.
  Pool::Allocator device_memory(const std::string& device_name) const;
  std::shared_ptr<void> load(const std::string& ptx);

  std::atomic<int> busy_streams = 0;

 private:
  bool has_failed() const;

  std::shared_future<CUcontext> context_;
  std::shared_ptr<Pool> pinned_;
  int users_ = 0;

  struct LoadedModule {
    std::string ptx;
    std::shared_ptr<void> handle;
  };
  std::mutex modules_mutex_;
  std::list<LoadedModule> modules_;  // the last used first
};

}  // namespace odec::cuda
