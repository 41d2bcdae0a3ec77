// The kernels of runtime/abi/batch.h, in modules that are loaded only by jobs that need them.
#pragma once

#include <vector>

#include "compiler/kernel/control.h"

namespace odec::batch {

std::vector<kernel::Kernel> sweep_kernels();
std::vector<kernel::Kernel> sample_kernels();
std::vector<kernel::Kernel> reduce_kernels();

// Visits this group's items, one for each lane at a time. `first` is lane 0's item, and both are i32.
void for_each_turn(kernel::Builder& builder,
                   const std::function<void(kernel::Int first, kernel::Int lane)>& body);
void for_each_item(kernel::Builder& builder, const std::function<void(kernel::Int item)>& body);

// The whole of a kernel whose arguments begin with an abi::ExpandArguments. `run` is an i64.
void expand(kernel::Builder& builder, const std::function<kernel::Real(kernel::Int run)>& value);

template <class Struct, class Record>
kernel::Kernel record(std::string name, Record body) {
  kernel::Builder builder(std::move(name), sizeof(Struct));
  body(builder, kernel::Arguments<Struct>(builder));
  return std::move(builder).finish();
}

}  // namespace odec::batch
