#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "compiler/support/errors.h"
#include "runtime/device/device.h"
#include "runtime/device/pool.h"
#include "runtime/device/threads.h"
#include "runtime/tables/file.h"

namespace odec {
namespace {

// Below this many values for each thread, waking one costs more than it saves.
constexpr std::int64_t values_worth_a_thread = 8192;

// The loader knows a library by its path, so the file must stay open for as long as the library is.
struct Library {
  File file = File::in_memory();
  void* handle = nullptr;

  ~Library() {
    if (handle != nullptr) dlclose(handle);
  }
};

class CpuStream : public Stream {
 public:
  CpuStream(Device& device, int threads) : device_(device), thread_limit_(threads) {}
  ~CpuStream() override { CpuStream::cancel(); }

  void copy(const Copy& copy) override {
    finish();
    for (std::int64_t row = 0; row < copy.rows && copy.bytes > 0; ++row)
      std::memcpy(static_cast<char*>(copy.to) + row * copy.to_pitch,
                  static_cast<const char*>(copy.from) + row * copy.from_pitch, copy.bytes);
  }

  void zero(void* memory, std::int64_t bytes) override {
    finish();
    std::memset(memory, 0, bytes);
  }

  bool wait(Clock::duration patience) override {
    if (busy_ && threads_->wait(patience)) busy_ = false, last_end_ = threads_->finished_at();
    return !busy_;
  }

  abi::Queue queue() override {
    const auto read = [](std::int32_t& field) { return std::atomic_ref(field).load(); };
    return {read(queue_.next), read(queue_.cancelled), read(queue_.failed), read(queue_.stiff)};
  }

  void cancel() noexcept override {
    std::atomic_ref(queue_.cancelled).store(1);
    finish();
    forget_threads_after_fork();
  }

  void reset_clock() override { first_start_.reset(); }

  double milliseconds_since(const Stream& first) const override {
    const auto& start = static_cast<const CpuStream&>(first).first_start_;
    return start && first_start_ ? milliseconds(last_end_ - *start) : 0;
  }

 private:
  void finish() {
    while (!wait(std::chrono::hours(1))) continue;
  }

  // A forked child has none of its parent's threads, and could not even join them.
  void forget_threads_after_fork() {
    if (process_ != getpid()) process_ = getpid(), std::ignore = threads_.release();
  }

  void launch_bytes(const Kernel& kernel, abi::Launch& launch, std::size_t size,
                    std::int64_t workspace_limit) override {
    finish();
    std::int64_t groups = std::min<std::int64_t>(
        thread_limit_,
        divide_up(launch.runs,
                  kernel.persistent ? kernel.lanes : values_worth_a_thread / kernel.values_per_item));
    if (kernel.workspace_bytes > 0)
      groups = std::clamp<std::int64_t>(workspace_limit / kernel.workspace_bytes, 1, groups);
    launch.workspace = address_of(workspace_.reserve(groups * kernel.workspace_bytes,
                                                     [&](auto bytes) { return device_.allocate(bytes); }));
    launch.grab = round_up(divide_up(launch.runs, groups), kernel.lanes);
    if (kernel.persistent) {
      // Small enough that all threads end together, and large enough that they seldom share a cache line.
      launch.grab = std::clamp<std::int64_t>(launch.grab / kernel.lanes / 64, 1, 32) * kernel.lanes;
      launch.queue = address_of(&(queue_ = {}));
    }
    const auto entry = reinterpret_cast<abi::CpuKernel>(kernel.entry);
    if (!first_start_) first_start_ = Clock::now();
    if (groups == 1 && !kernel.persistent) {
      entry(&launch, 0);
      last_end_ = Clock::now();
      return;
    }
    arguments_.resize(divide_up(size, sizeof(std::int64_t)));
    std::memcpy(arguments_.data(), &launch, size);
    forget_threads_after_fork();
    if (!threads_) threads_ = std::make_unique<Threads>();
    threads_->start(entry, arguments_.data(), static_cast<int>(groups));
    busy_ = true;
  }

  alignas(64) abi::Queue queue_;
  alignas(64) Device& device_;
  int thread_limit_;
  Buffer workspace_;
  std::vector<std::int64_t> arguments_;
  std::unique_ptr<Threads> threads_;
  pid_t process_ = getpid();
  bool busy_ = false;
  std::optional<Clock::time_point> first_start_;
  Clock::time_point last_end_;
};

class Cpu : public Device {
 public:
  explicit Cpu(int threads) : threads_(threads) {
    const bool avx2 = __builtin_cpu_supports("x86-64-v3"), avx512 = __builtin_cpu_supports("x86-64-v4");
    architecture = avx512 ? "avx512" : avx2 ? "avx2" : "sse2";
    name = fmt::format("cpu ({} thread{}, {})", threads, threads == 1 ? "" : "s", architecture);
    width = 64 * threads;
  }

  MemoryState memory() const override { return host_memory(); }
  Block allocate(std::int64_t bytes) override { return pool_->allocate(bytes); }
  Block allocate_on_host(std::int64_t bytes) override { return allocate(bytes); }

  // From a copy in memory, so that compiling into the same folder again cannot change code that is running.
  std::shared_ptr<void> load(const std::string& code) override {
    const auto library = std::make_shared<Library>();
    library->file.write(0, code.data(), std::ssize(code));
    if (dlopen("libsleef.so.3", RTLD_LAZY | RTLD_GLOBAL) == nullptr) throw std::runtime_error(dlerror());
    library->handle = dlopen(library->file.path().c_str(), RTLD_NOW);
    if (library->handle == nullptr)
      throw UserError(
          fmt::format("the program's CPU code cannot be loaded ({}); compile the model again", dlerror()));
    return {library, library->handle};
  }

  Kernel kernel(const std::shared_ptr<void>& module, std::string_view kernel_name,
                const KernelShape& shape) override {
    void* entry = dlsym(module.get(), std::string(kernel_name).c_str());
    if (entry == nullptr)
      throw UserError(fmt::format("the program lacks the kernel {}; compile the model again", kernel_name));
    return {shape, entry, module, threads_, threads_};
  }

  std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> /*borrowed*/) override {
    return std::make_unique<CpuStream>(*this, threads_);
  }

 private:
  int threads_;
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(Pool::host_pages());
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) { return std::make_unique<Cpu>(threads); }

}  // namespace odec
