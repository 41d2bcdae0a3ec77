#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/device/device.h"

namespace odec {

// Threads that run one kernel at a time. They start when first needed, and stay awake for a moment after a
// kernel, so that the next small one starts within microseconds.
class Threads {
 public:
  Threads() = default;
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  // Needs the previous kernel to be done.
  void start(std::function<void(int group)> kernel, int groups);
  bool wait(WallClock::duration patience);
  WallClock::time_point finished_at() const { return finished_at_; }

 private:
  struct alignas(64) Member {
    Threads* threads = nullptr;
    int group = 0;
    pthread_t handle{};
    std::atomic<int> orders = 0;
  };

  void add_member();
  void serve(Member& member);

  std::deque<Member> members_;
  std::function<void(int)> kernel_;  // null tells the members to leave
  std::atomic<int> running_ = 0;
  std::atomic<bool> done_ = true;
  WallClock::time_point finished_at_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

}  // namespace odec
