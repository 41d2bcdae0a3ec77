#include "runtime/platform/host.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <thread>

namespace odec {
namespace {

// Batch schedulers and containers limit the control group, or one above it.
void apply_limits(const std::filesystem::path& root, std::filesystem::path group, const char* file,
                  MemoryState& state) {
  for (;; group = group.parent_path()) {
    if (std::int64_t limit = 0; std::ifstream(root / group / file) >> limit)
      state = {std::min(state.available, limit), std::min(state.total, limit)};
    if (group.empty()) return;
  }
}

}  // namespace

int available_threads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

MemoryState host_memory() {
  MemoryState state;
  std::ifstream meminfo("/proc/meminfo");
  std::int64_t kilobytes = 0;
  for (std::string key, unit; state.available == 0 && meminfo >> key >> kilobytes >> unit;) {
    if (key == "MemTotal:") state.total = kilobytes << 10;
    if (key == "MemAvailable:") state.available = kilobytes << 10;
  }
  // Some schedulers limit the address space instead.
  if (rlimit space{};
      getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < static_cast<rlim_t>(state.total)) {
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    state.total = static_cast<std::int64_t>(space.rlim_cur);
    state.available = std::min(state.available, state.total - pages * getpagesize());
  }
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find('/') + 1);
    if (line.starts_with("0::/")) apply_limits("/sys/fs/cgroup", group, "memory.max", state);
    // The first version of control groups, which is still the default of RHEL 8.
    if (line.contains(":memory:/"))
      apply_limits("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", state);
  }
  return state;
}

void* allocate_pages(std::int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  prefer_large_pages(memory, bytes);
  return memory;
}

void release_pages(void* memory, std::int64_t bytes) { munmap(memory, bytes); }

void prefer_large_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t large_page = 2 << 20;
  if (std::align(large_page, large_page, memory, bytes) != nullptr) madvise(memory, bytes, MADV_HUGEPAGE);
}

}  // namespace odec
