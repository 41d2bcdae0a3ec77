#pragma once

#include "compiler/kernel/control.h"

namespace odec::kernel {

// A group's side of abi::Queue, for any kernel whose arguments begin with an abi::Launch. The group reserves
// runs in blocks and deals them out to its lanes in order, so that neighbouring lanes get neighbouring runs.
// All its members are used where all lanes are active.
class RunQueue {
 public:
  struct Claim {
    Bool granted;
    Int run;  // i32
  };

  explicit RunQueue(Builder& builder);

  // A lane can go without a run although the queue has more; it asks again.
  Claim claim(Bool wanted);
  Bool has_more() const { return has_more_; }
  Bool is_cancelled() const;
  // Adds the number of lanes in which `condition` holds to the counter at this offset in abi::Queue.
  void tally(size_t offset, Bool condition) const;

 private:
  Pointer<Int> counter(size_t offset) const;

  Builder& builder_;
  Var<Int> next_;
  Var<Int> end_;
  Var<Bool> has_more_;
};

// The whole of a kernel whose runs all take the same time.
void for_each_run(Builder& builder, const std::function<void(Int run)>& body);

}  // namespace odec::kernel
