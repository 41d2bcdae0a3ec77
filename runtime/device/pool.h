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
  };

  static Allocator host_pages();

  explicit Pool(Allocator allocator) : allocator_(std::move(allocator)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { release_idle(); }

  Allocation allocate(std::int64_t bytes);
  std::int64_t idle_bytes();

 private:
  void release_idle();

  Allocator allocator_;
  std::mutex mutex_;
  std::multimap<std::int64_t, void*> idle_;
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
