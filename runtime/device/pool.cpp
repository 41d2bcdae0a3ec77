#include "runtime/device/pool.h"

#include <fmt/format.h>

namespace odec {

Pool::Allocator Pool::host_pages() { return {allocate_pages, release_pages, "the host's memory"}; }

Allocation Pool::allocate(std::int64_t bytes) {
  constexpr std::int64_t alignment = 256, most_oversize = 2;
  bytes = round_up(std::max<std::int64_t>(bytes, 1), alignment);
  void* memory = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (const auto fit = idle_.lower_bound(bytes);
        fit != idle_.end() && fit->first <= most_oversize * bytes) {
      bytes = fit->first;
      memory = fit->second.memory;
      idle_.erase(fit);
    } else {
      // The sizes in use have changed, so what lies idle would only crowd out the new block.
      if (!allocator_.release_waits) release_beyond(0);
      memory = allocator_.allocate(bytes);
      if (memory == nullptr && !idle_.empty()) {
        release_beyond(0);
        memory = allocator_.allocate(bytes);
      }
    }
  }
  if (memory == nullptr)
    throw OutOfMemory(fmt::format("no room for {} MiB in {}", divide_up(bytes, 1 << 20), allocator_.name));
  return {static_cast<std::byte*>(memory),
          [pool = weak_from_this(), release = allocator_.release, bytes](std::byte* block) {
            const auto alive = pool.lock();
            if (!alive) return release(block, bytes);
            const std::lock_guard lock(alive->mutex_);
            alive->idle_.emplace(bytes, Idle{block, alive->solves_});
            alive->release_beyond(alive->idle_limit_);
          }};
}

std::int64_t Pool::idle_bytes() {
  const std::lock_guard lock(mutex_);
  return sum_of_idle();
}

void Pool::release_idle() {
  const std::lock_guard lock(mutex_);
  release_beyond(0);
}

void Pool::release_stale() {
  // So that two kinds of solve in turn, such as a verification and its job, both keep their blocks.
  constexpr std::int64_t solves_until_stale = 3;
  const std::lock_guard lock(mutex_);
  ++solves_;
  std::erase_if(idle_, [&](const auto& entry) {
    const bool is_stale = solves_ - entry.second.since_solve >= solves_until_stale;
    if (is_stale) allocator_.release(entry.second.memory, entry.first);
    return is_stale;
  });
}

void Pool::limit_idle(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  release_beyond(idle_limit_ = bytes);
}

std::int64_t Pool::sum_of_idle() const {
  std::int64_t total = 0;
  for (const auto& [bytes, block] : idle_) total += bytes;
  return total;
}

void Pool::release_beyond(std::int64_t bytes) {
  if (bytes == INT64_MAX) return;
  for (std::int64_t total = sum_of_idle(); total > bytes;) {
    const auto largest = idle_.extract(std::prev(idle_.end()));
    allocator_.release(largest.mapped().memory, largest.key());
    total -= largest.key();
  }
}

}  // namespace odec
