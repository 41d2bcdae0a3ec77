// The one interface to what runs kernels: the CPU's threads or a GPU.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/abi/kernel.h"
#include "runtime/platform/host.h"

namespace odec {

using WallClock = std::chrono::steady_clock;

inline double milliseconds(WallClock::duration span) {
  return std::chrono::duration<double, std::milli>(span).count();
}

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t by) { return (value + by - 1) / by; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t to) { return divide_up(value, to) * to; }

// Aligned to 256 bytes. It returns to its pool with the last reference, which may outlive the device.
using Allocation = std::shared_ptr<std::byte>;

inline abi::Address address_of(const void* pointer) { return reinterpret_cast<abi::Address>(pointer); }

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Interpreter;

struct KernelShape {
  int lanes = 32;
  int block_size = 256;             // on a GPU; at most
  std::int64_t resident_warps = 0;  // on each multiprocessor, at most; 0 for as many as suit the cache
  std::int64_t workspace_bytes = 0;
  std::int64_t history_record_bytes = 0;
  // Its groups take runs from a queue, and it may run for long. Otherwise group g takes the items from
  // g*grab.
  bool persistent = false;
  int values_per_item = 1;  // otherwise: how much work an item is
};

struct LoadedKernel : KernelShape {
  void* entry = nullptr;
  std::shared_ptr<void> module;
  std::int64_t resident_groups = 0;      // how many a launch starts
  std::int64_t most_groups = 0;          // how many the device could run at once
  std::int64_t most_blocks = INT64_MAX;  // on each of a GPU's multiprocessors, however small they are
  // What each thread uses, on a GPU.
  int registers = 0;
  int local_bytes = 0;
  // Of bytecode. If it gives up on a launch that turns out long, it sets the queue's `cancelled`.
  const Interpreter* interpreter = nullptr;
  bool may_give_up = false;
};

// Rows of bytes, between any two kinds of memory.
struct Copy {
  void* to;
  const void* from;
  std::int64_t bytes;
  std::int64_t rows = 1;
  std::int64_t to_pitch = 0;
  std::int64_t from_pitch = 0;
};

// Does work in order, while the caller goes on. One thread at a time may use it.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void copy(const Copy& copy) = 0;
  virtual void zero(void* memory, std::int64_t bytes) = 0;

  // The caller sets `launch.runs`. The workspace stays within `workspace_limit`, if one group can.
  template <class Arguments>
  void launch(const LoadedKernel& kernel, Arguments arguments, std::int64_t workspace_limit = 0) {
    if (arguments.launch.runs > 0) launch_bytes(kernel, arguments.launch, sizeof arguments, workspace_limit);
  }

  // Later work waits for what other libraries have queued on the GPU's default stream.
  virtual void follow_default_stream() {}

  // Whether all work was done in time.
  virtual bool wait(WallClock::duration patience) = 0;

  // The queue of the latest persistent kernel, while it runs or afterwards.
  virtual abi::Queue queue() = 0;
  // Ends that kernel early, and returns once the stream is idle.
  virtual void cancel() noexcept = 0;

  // Forgets the launches so far.
  virtual void reset_clock() = 0;
  // From the first launch on another stream of this device to the end of the last kernel on this one, both
  // idle. It is 0 if either has launched nothing.
  virtual double milliseconds_since(const Stream& first) const = 0;

 private:
  virtual void launch_bytes(const LoadedKernel& kernel, abi::Launch& arguments, std::size_t size,
                            std::int64_t workspace_limit) = 0;
};

// A device's peak rates, per second. A multiply-add is one operation.
struct Roofline {
  double f32_operations = 0;
  double f64_operations = 0;
  double bytes = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  std::string name;
  std::optional<int> gpu;    // its number; without one, the device's memory is the host's
  std::string architecture;  // the newest that odec knows and the device has
  std::int64_t width = 0;    // about how many runs keep it busy
  // The rest is known only for a GPU.
  int multiprocessors = 0;
  int most_warps = 0;  // on each of them
  Roofline peak;
  bool has_watchdog = false;  // the driver ends a kernel after a few seconds, since the GPU drives a display

  virtual MemoryState memory() const = 0;
  // Both throw OutOfMemory.
  virtual Allocation allocate(std::int64_t bytes) = 0;
  virtual Allocation allocate_on_host(std::int64_t bytes) = 0;
  // Memory that was given back is kept for reuse. The first is called before each solve, and returns to the
  // system what has long gone unused; the second returns all of it.
  virtual void release_stale_memory() {}
  virtual void release_idle_memory() {}

  // `code` is PTX, a shared library or bytecode. It stays loaded for as long as one of its kernels exists.
  virtual std::shared_ptr<void> load(const std::string& code) = 0;
  virtual LoadedKernel kernel(const std::shared_ptr<void>& module, std::string_view name,
                              const KernelShape& shape) = 0;

  // A GPU can work on a CUDA stream of the caller's.
  virtual std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> borrowed) = 0;
};

std::unique_ptr<Device> open_cpu(int threads);

struct GpuCensus {
  int count = 0;
  std::string why_none;
};
GpuCensus count_gpus();
// Without opening it.
Roofline gpu_peak(int number);
// Its context opens in the background. If that fails, so does the first call that needs it.
std::unique_ptr<Device> open_gpu(int number);

}  // namespace odec
