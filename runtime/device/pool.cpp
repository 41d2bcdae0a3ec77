#include "runtime/device/pool.h"

#include <fmt/format.h>
#include <sys/mman.h>

namespace odec {

Pool::Source Pool::host_pages() {
  return {[](std::int64_t bytes) -> void* {
            void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (memory == MAP_FAILED) return nullptr;
            madvise(memory, bytes, MADV_HUGEPAGE);
            return memory;
          },
          munmap, "the host's memory"};
}

Block Pool::allocate(std::int64_t bytes) {
  bytes = round_up(std::max<std::int64_t>(bytes, 1), 256);
  void* memory = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (const auto fit = idle_.lower_bound(bytes); fit != idle_.end() && fit->first <= 2 * bytes) {
      std::tie(bytes, memory) = *fit;
      idle_.erase(fit);
    } else {
      // The sizes in use have changed, so what lies idle would only crowd out the new block.
      release_idle();
      memory = source_.allocate(bytes);
    }
  }
  if (memory == nullptr)
    throw OutOfMemory(fmt::format("no room for {} MiB in {}", divide_up(bytes, 1 << 20), source_.name));
  return {static_cast<std::byte*>(memory),
          [pool = weak_from_this(), release = source_.release, bytes](std::byte* block) {
            const auto alive = pool.lock();
            if (!alive) return release(block, bytes);
            const std::lock_guard lock(alive->mutex_);
            alive->idle_.emplace(bytes, block);
          }};
}

std::int64_t Pool::idle_bytes() {
  const std::lock_guard lock(mutex_);
  std::int64_t total = 0;
  for (const auto& [bytes, memory] : idle_) total += bytes;
  return total;
}

void Pool::release_idle() {
  for (const auto& [bytes, memory] : idle_) source_.release(memory, bytes);
  idle_.clear();
}

}  // namespace odec
