#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/execution/plan.h"

namespace odec {

// A device, with the kernels and streams that a solver keeps on it.
class Station {
 public:
  explicit Station(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }

  void load(const Program& program, std::function<Program()> get_fallback, const Options& options);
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
  const Kernel& solve() const { return solve_; }
  const Kernel& schedule() const { return schedule_; }
  const Kernel& batch_kernel(std::string_view name) const { return batch_kernels_.at(name); }
  // Compiled when a run first needs it. Workers may call it at the same time.
  const Kernel& fallback();

  // How long that has taken since the last call.
  double take_fallback_ms() { return std::exchange(fallback_ms_, 0); }
  // Of all workers' launches.
  double kernel_ms() const;

  // Whether a solve kernel is launched with fewer warps than the device could hold.
  bool holds_back_warps() const;
  // Adds the device's peaks and its kernels.
  void describe(const Job& job, const Plan& plan, Profile& profile) const;

 private:
  Kernel program_kernel(const Program& program, const std::shared_ptr<void>& module,
                        std::string_view name) const;
  void load_batch_module(std::string_view module, std::initializer_list<std::string_view> kernels);

  std::unique_ptr<Device> device_;
  std::optional<std::int64_t> block_size_, resident_warps_;
  Kernel solve_, schedule_;
  std::map<std::string_view, Kernel> batch_kernels_;

  std::mutex fallback_mutex_;
  std::function<Program()> get_fallback_;
  std::optional<Kernel> fallback_;
  double fallback_ms_ = 0;

  std::optional<std::uintptr_t> borrowed_stream_;
  bool has_lent_memory_ = false;  // results have stayed on the GPU, where other libraries use them
  std::map<const std::byte*, Block> shared_;
  std::vector<std::unique_ptr<Stream>> streams_;
};

}  // namespace odec
