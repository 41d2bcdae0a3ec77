#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/job/job.h"

namespace odec {

// A device, with the kernels and streams that a solver keeps on it.
class DeviceContext {
 public:
  explicit DeviceContext(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }

  using GetLater = std::function<Program(const abi::Pass&, bool is_long)>;
  // Loads the passes that the program holds. `get_later` gives the others when a run first needs them.
  void load(const Program& program, GetLater get_later, const Options& options);
  // Whether it was loaded for the launches that these options ask for.
  bool suits(const Options& options) const {
    return block_size_ == options.block_size && resident_warps_ == options.resident_warps;
  }
  // Loads the batch kernels that the job needs, and opens a stream for each worker.
  void prepare(const Job& job, int workers);

  // Where kernels can read these bytes of the job, until the next `prepare`. The CPU reads them in place, and
  // a GPU gets one copy for all its workers.
  abi::Address share(std::span<const std::byte> bytes);

  Stream& stream(int worker) const { return *streams_[worker]; }
  const LoadedKernel& batch_kernel(std::string_view name) const { return batch_kernels_.at(name); }
  // By its place in the manifest. Workers may call it at the same time.
  LoadedKernel pass_kernel(std::size_t pass);
  // From now on the pass gets machine code, since its interpreter has given up.
  void note_long(std::size_t pass);

  // How long compiling and loading later passes has taken since the last call.
  double take_compile_ms() { return std::exchange(compile_ms_, 0); }
  // From the first launch of any worker to the end of the last kernel.
  double kernel_ms() const;

  // What the driver sets aside when it first launches the loaded kernels: their local memory, for as many
  // threads as the device can hold.
  std::int64_t local_memory_bytes() const;
  // Whether a solve kernel is launched with fewer warps than the device could hold.
  bool holds_back_warps() const;
  // Adds the device's peaks and its kernels.
  void describe(const Job& job, bool fills_device, Profile& profile) const;

 private:
  LoadedKernel program_kernel(const Program& program, const std::shared_ptr<void>& module,
                              std::string_view name) const;
  void load_batch_module(std::string_view module, std::initializer_list<std::string_view> kernels);

  std::unique_ptr<Device> device_;
  std::optional<std::int64_t> block_size_, resident_warps_;
  std::map<std::string_view, LoadedKernel> batch_kernels_;

  struct LoadedPass : abi::Pass {
    std::optional<LoadedKernel> loaded;
    bool is_long = false;
    std::shared_ptr<void> replaced;  // which another worker may still be running
  };
  std::mutex passes_mutex_;
  std::vector<LoadedPass> passes_;
  GetLater get_later_;
  double compile_ms_ = 0;

  std::optional<std::uintptr_t> borrowed_stream_;
  bool has_lent_memory_ = false;  // results have stayed on the GPU, where other libraries use them
  std::map<const std::byte*, Allocation> shared_;
  std::vector<std::unique_ptr<Stream>> streams_;
};

using DeviceContexts = std::span<const std::unique_ptr<DeviceContext>>;

}  // namespace odec
