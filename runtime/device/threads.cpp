#include "runtime/device/threads.h"

#include <cfenv>
#include <system_error>
#include <thread>

namespace odec {
namespace {

// A large model keeps all its lanes' values on the stack.
constexpr std::size_t stack_bytes = 64 << 20;

template <class Condition>
bool spin_until(Condition holds) {
  const auto deadline = WallClock::now() + std::chrono::microseconds(100);
  while (!holds()) {
    if (WallClock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

Threads::~Threads() {
  kernel_ = nullptr;
  for (Member& member : members_) {
    ++member.orders;
    member.orders.notify_one();
  }
  for (const Member& member : members_) pthread_join(member.handle, nullptr);
}

void Threads::add_member() {
  Member& member = members_.emplace_back();
  member.threads = this;
  member.group = static_cast<int>(members_.size()) - 1;
  const auto enter = [](void* self) -> void* {
    static_cast<Member*>(self)->threads->serve(*static_cast<Member*>(self));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  const int error = pthread_create(&member.handle, &attributes, enter, &member);
  pthread_attr_destroy(&attributes);
  if (error == 0) return;
  members_.pop_back();
  throw std::system_error(error, std::generic_category(),
                          "cannot start another thread, so try fewer --threads");
}

void Threads::start(std::function<void(int)> kernel, int groups) {
  while (std::ssize(members_) < groups) add_member();
  kernel_ = std::move(kernel);
  running_ = groups;
  done_ = false;
  for (int group = 0; group < groups; ++group) {
    ++members_[group].orders;
    members_[group].orders.notify_one();
  }
}

bool Threads::wait(WallClock::duration patience) {
  const auto is_done = [&] { return done_.load(); };
  if (is_done() || spin_until(is_done)) return true;
  std::unique_lock lock(mutex_);
  return finished_.wait_for(lock, patience, is_done);
}

void Threads::serve(Member& member) {
  // Another library in the process may have turned on flush-to-zero, which threads inherit.
  std::fesetenv(FE_DFL_ENV);
  for (int served = 0;; ++served) {
    if (!spin_until([&] { return member.orders != served; })) member.orders.wait(served);
    if (kernel_ == nullptr) return;
    kernel_(member.group);
    if (--running_ > 0) continue;
    finished_at_ = WallClock::now();
    const std::lock_guard lock(mutex_);
    done_ = true;
    finished_.notify_one();
  }
}

}  // namespace odec
