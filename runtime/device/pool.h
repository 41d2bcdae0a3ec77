#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/device/device.h"

namespace odec {

// Keeps blocks that were given back, so that repeating a solve allocates nothing. Threads may share it.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  struct Allocator {
    std::function<void*(std::int64_t bytes)> allocate;  // null if there is no room
    std::function<void(void*, std::int64_t bytes)> release;
    std::string name;
    // The CUDA driver's `release` waits for every kernel on the device. Idle blocks then stay until they are
    // stale, or until there is no other way to find room.
    bool release_waits = false;
  };

  static Allocator host_pages();

  explicit Pool(Allocator allocator) : allocator_(std::move(allocator)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { release_beyond(0); }

  Allocation allocate(std::int64_t bytes);
  std::int64_t idle_bytes();

  void release_idle();
  // Called once for each solve: releases the blocks that the last few had no use for.
  void release_stale();
  // From now on, the largest idle blocks beyond so many bytes are released.
  void limit_idle(std::int64_t bytes);

 private:
  struct Idle {
    void* memory;
    std::int64_t since_solve;
  };

  // These need the lock.
  std::int64_t sum_of_idle() const;
  void release_beyond(std::int64_t bytes);

  Allocator allocator_;
  std::mutex mutex_;
  std::multimap<std::int64_t, Idle> idle_;  // by their size
  std::int64_t solves_ = 0;
  std::int64_t idle_limit_ = INT64_MAX;
};

// A block that grows on demand, and loses its content when it does.
class Buffer {
 public:
  template <class Allocate>
  std::byte* reserve(std::int64_t bytes, Allocate allocate) {
    if (bytes > size_) {
      *this = {};
      block_ = allocate(bytes);
      size_ = bytes;
    }
    return block_.get();
  }
  const Allocation& block() const { return block_; }

 private:
  Allocation block_;
  std::int64_t size_ = 0;
};

}  // namespace odec
