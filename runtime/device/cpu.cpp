#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "compiler/support/errors.h"
#include "runtime/device/device.h"
#include "runtime/device/interpreter.h"
#include "runtime/device/pool.h"
#include "runtime/device/threads.h"
#include "runtime/platform/instruction_sets.h"
#include "runtime/platform/library.h"
#include "runtime/platform/process.h"

namespace odec {
namespace {

// Below this many values for each thread, waking one costs more than it saves.
constexpr std::int64_t values_worth_a_thread = 8192;
// Grabs are small enough that all threads end together, and large enough that they seldom share a cache line.
constexpr std::int64_t grabs_per_thread = 64, most_vectors_in_a_grab = 32;
// A few times the lanes of the widest group.
constexpr std::int64_t runs_to_fill_a_thread = 64;

class CpuStream : public Stream {
 public:
  explicit CpuStream(Device& device) : device_(device) {}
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

  bool wait(WallClock::duration patience) override {
    if (busy_ && threads_->wait(patience)) busy_ = false, last_end_ = threads_->finished_at();
    return !busy_;
  }

  abi::Queue queue() override {
    const auto read = [](std::int32_t& field) { return std::atomic_ref(field).load(); };
    abi::Queue now{read(queue_.next), read(queue_.cancelled), read(queue_.failed)};
    std::ranges::transform(queue_.marked, now.marked.begin(), read);
    return now;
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
    if (process_ != process_id()) process_ = process_id(), std::ignore = threads_.release();
  }

  void launch_bytes(const LoadedKernel& kernel, abi::Launch& launch, std::size_t size,
                    std::int64_t workspace_limit) override {
    finish();
    std::int64_t groups = std::min<std::int64_t>(
        kernel.resident_groups,
        divide_up(launch.runs,
                  kernel.persistent ? kernel.lanes : values_worth_a_thread / kernel.values_per_item));
    if (kernel.workspace_bytes > 0)
      groups = std::clamp<std::int64_t>(workspace_limit / kernel.workspace_bytes, 1, groups);
    launch.workspace = address_of(workspace_.reserve(groups * kernel.workspace_bytes,
                                                     [&](auto bytes) { return device_.allocate(bytes); }));
    launch.grab = round_up(divide_up(launch.runs, groups), kernel.lanes);
    if (kernel.persistent) {
      launch.grab =
          std::clamp<std::int64_t>(launch.grab / kernel.lanes / grabs_per_thread, 1, most_vectors_in_a_grab) *
          kernel.lanes;
      launch.queue = address_of(&(queue_ = {}));
    }
    if (!first_start_) first_start_ = WallClock::now();
    if (groups == 1 && !kernel.persistent) {
      reinterpret_cast<abi::CpuKernel>(kernel.entry)(&launch, 0);
      last_end_ = WallClock::now();
      return;
    }
    arguments_.resize(divide_up(size, sizeof(std::int64_t)));
    std::memcpy(arguments_.data(), &launch, size);
    forget_threads_after_fork();
    if (!threads_) threads_ = std::make_unique<Threads>();
    threads_->start(on_arguments(kernel), static_cast<int>(groups));
    busy_ = true;
  }

  std::function<void(int)> on_arguments(const LoadedKernel& kernel) {
    if (kernel.interpreter == nullptr)
      return [this, entry = reinterpret_cast<abi::CpuKernel>(kernel.entry)](int group) {
        entry(arguments_.data(), group);
      };
    return [this, interpreter = kernel.interpreter,
            entry = static_cast<const abi::Bytecode::Symbol*>(kernel.entry),
            may_give_up = kernel.may_give_up](int group) {
      if (!interpreter->run(*entry, arguments_.data(), group, may_give_up))
        std::atomic_ref(queue_.cancelled).store(1);
    };
  }

  alignas(64) abi::Queue queue_;
  alignas(64) Device& device_;
  Buffer workspace_;
  std::vector<std::int64_t> arguments_;
  std::unique_ptr<Threads> threads_;
  int process_ = process_id();
  bool busy_ = false;
  std::optional<WallClock::time_point> first_start_;
  WallClock::time_point last_end_;
};

// One of the two.
struct CpuModule {
  std::shared_ptr<void> library;
  std::optional<Interpreter> interpreter;
};

class Cpu : public Device {
 public:
  explicit Cpu(int threads) : threads_(threads) {
    architecture = platform::host_instruction_set().name;
    name = fmt::format("cpu ({} thread{}, {})", threads, threads == 1 ? "" : "s", architecture);
    width = runs_to_fill_a_thread * threads;
  }

  MemoryState memory() const override { return host_memory(); }
  Allocation allocate(std::int64_t bytes) override { return pool_->allocate(bytes); }
  Allocation allocate_on_host(std::int64_t bytes) override { return allocate(bytes); }

  std::shared_ptr<void> load(const std::string& code) override {
    void* const sleef = open_system_library("libsleef.so.3", LibrarySymbols::shared_with_later_libraries);
    try {
      const auto module = std::make_shared<CpuModule>();
      if (std::optional<abi::Bytecode> bytecode = abi::parse_bytecode(code))
        module->interpreter.emplace(*std::move(bytecode), sleef);
      else
        module->library = load_library(code);
      return module;
    } catch (const std::runtime_error& error) {
      throw UserError(
          fmt::format("the program's CPU code cannot be loaded ({}); compile the model again", error.what()));
    }
  }

  LoadedKernel kernel(const std::shared_ptr<void>& module, std::string_view kernel_name,
                      const KernelShape& shape) override {
    auto& [library, interpreter] = *static_cast<CpuModule*>(module.get());
    void* entry =
        interpreter ? interpreter->find_kernel(kernel_name) : find_symbol(library.get(), kernel_name);
    if (entry == nullptr)
      throw UserError(fmt::format("the program lacks the kernel {}; compile the model again", kernel_name));
    LoadedKernel loaded{shape, entry, module, threads_, threads_};
    if (interpreter) loaded.interpreter = &*interpreter;
    return loaded;
  }

  std::unique_ptr<Stream> make_stream(std::optional<std::uintptr_t> /*borrowed*/) override {
    return std::make_unique<CpuStream>(*this);
  }

 private:
  int threads_;
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(Pool::host_pages());
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) { return std::make_unique<Cpu>(threads); }

}  // namespace odec
