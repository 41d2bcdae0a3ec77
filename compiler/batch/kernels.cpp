#include "compiler/batch/kernels.h"

#include "runtime/abi/batch.h"

namespace odec::batch {

using namespace kernel;

void for_each_turn(Builder& builder, const std::function<void(Int, Int)>& body) {
  const Arguments<abi::Launch> launch(builder);
  const Int grab = to_int(Type::i32, launch[&abi::Launch::grab]), lanes = lane_count(builder);
  const Int begin = group_index(builder) * grab;
  const Int items = min(grab, to_int(Type::i32, launch[&abi::Launch::runs]) - begin);
  const Int lane = lanes_before(boolean(builder, true));
  for_(int32(builder, 0), max(items + lanes - 1, 0) / lanes,
       [&](Int turn) { body(begin + turn * lanes, lane); });
}

void for_each_item(Builder& builder, const std::function<void(Int)>& body) {
  const Int items = to_int(Type::i32, Arguments<abi::Launch>(builder)[&abi::Launch::runs]);
  for_each_turn(builder,
                [&](Int first, Int lane) { if_(first + lane < items, [&] { body(first + lane); }); });
}

void expand(Builder& builder, const std::function<Real(Int)>& value) {
  using abi::ExpandArguments;
  const Arguments<ExpandArguments> in(builder);
  for_each_item(builder, [&](Int item) {
    const Int run = in[&ExpandArguments::first_run] + to_i64(item) * in[&ExpandArguments::step];
    in.pointer<Real>(&ExpandArguments::out, Type::f64).store(item, value(run));
  });
}

}  // namespace odec::batch
