#include "runtime/device/pool.h"

#include <fmt/format.h>

namespace odec {

Pool::Allocator Pool::host_pages() { return {allocate_pages, release_pages, "the host's memory"}; }

Allocation Pool::allocate(std::int64_t bytes) {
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
      memory = allocator_.allocate(bytes);
    }
  }
  if (memory == nullptr)
    throw OutOfMemory(fmt::format("no room for {} MiB in {}", divide_up(bytes, 1 << 20), allocator_.name));
  return {static_cast<std::byte*>(memory),
          [pool = weak_from_this(), release = allocator_.release, bytes](std::byte* block) {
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
  for (const auto& [bytes, memory] : idle_) allocator_.release(memory, bytes);
  idle_.clear();
}

}  // namespace odec
