// Staged control flow. Each body runs once, while the kernel is recorded; there is no break and no return.
#pragma once

#include "compiler/kernel/memory.h"

namespace odec::kernel {

using Body = std::function<void()>;

// With a constant condition, only the branch taken is recorded.
void if_(Bool condition, const Body& then, const Body& otherwise = {});

void while_(Builder& builder, const std::function<Bool()>& condition, const Body& body);

// Counts from `begin` up to `end`, which are the same in all lanes.
void for_(Int begin, Int end, const std::function<void(Int)>& body);
void for_(Builder& builder, size_t count, const std::function<void(Int)>& body);

// A loop in which no iteration reads what another writes, so that several threads may share it. A variable
// from outside may only accumulate, from a neutral value, and is then read through `team_reduce`.
void independent_for(Builder& builder, size_t count, const std::function<void(Int)>& body);

template <class T>
T team_reduce(Op op, const Var<T>& accumulated) {
  Builder& builder = accumulated.builder();
  return {builder, builder.add({.code = Opcode::team_reduce,
                                .type = accumulated.type(),
                                .operands = {accumulated.get().instruction()},
                                .op = op})};
}

// Code that is emitted once and called from several places. It sees the arrays that it is passed, and the
// variables and arrays declared before it, which then stay in memory; but no other value from outside.
class Routine {
 public:
  using Arrays = std::span<const LocalArray<Real>>;

  // `parameters` gives the element type of each array.
  Routine(Builder& builder, const std::vector<Type>& parameters, const std::function<void(Arrays)>& body);
  void operator()(const std::vector<LocalArray<Real>>& arrays) const;

 private:
  StagedValue routine_;
};

}  // namespace odec::kernel
