#include "compiler/kernel/run_queue.h"

#include <cstddef>

#include "runtime/abi/kernel.h"

namespace odec::kernel {

using abi::Launch;

RunQueue::RunQueue(Builder& builder)
    : builder_(builder),
      next_(int32(builder, 0), Sharing::uniform),
      end_(int32(builder, 0), Sharing::uniform),
      has_more_(boolean(builder, true), Sharing::uniform) {}

Pointer<Int> RunQueue::counter(size_t offset) const {
  return {Arguments<Launch>(builder_)[&Launch::queue] + offset, Type::i32};
}

RunQueue::Claim RunQueue::claim(Bool wanted) {
  const Arguments<Launch> launch(builder_);
  const Int runs = to_int(Type::i32, launch[&Launch::runs]);
  const Int demand = count_lanes(wanted);
  if_(has_more_ && next_ == end_ && demand != 0, [&] {
    const Int grab = to_int(Type::i32, launch[&Launch::grab]);
    next_ = min(counter(offsetof(abi::Queue, next)).group_add(grab), runs);
    end_ = min(next_ + grab, runs);
  });
  const Int run = next_ + lanes_before(wanted);
  const Bool granted = wanted && run < end_;
  next_ = min(next_ + demand, end_);
  has_more_ = next_ < runs;
  return {granted, run};
}

Bool RunQueue::is_cancelled() const {
  // The lanes of a warp need not load at the same moment, so they vote on what they saw.
  return any_lane(counter(offsetof(abi::Queue, cancelled)).load_fresh() != 0);
}

void RunQueue::tally(size_t offset, Bool condition) const {
  const Int count = count_lanes(condition);
  if_(count != 0, [&] { counter(offset).group_add(count); });
}

void for_each_run(Builder& builder, const std::function<void(Int)>& body) {
  RunQueue queue(builder);
  while_(
      builder, [&] { return queue.has_more(); },
      [&] {
        const RunQueue::Claim claim = queue.claim(boolean(builder, true));
        if_(claim.granted, [&] { body(claim.run); });
      });
}

}  // namespace odec::kernel
