#include "compiler/kernel/control.h"

namespace odec::kernel {

void if_(Bool condition, const Body& then, const Body& otherwise) {
  if (const auto known = condition.constant()) {
    if (const Body& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  Builder& builder = condition.builder();
  Instruction* const branch = builder.add({.code = Code::if_, .operands = {condition.instruction()}});
  builder.fill(branch->body, then);
  if (otherwise) builder.fill(branch->other, otherwise);
}

void while_(Builder& builder, const std::function<Bool()>& condition, const Body& body) {
  Instruction* const loop = builder.add({.code = Code::while_});
  builder.fill(loop->other, [&] { loop->operands = {condition().instruction()}; });
  builder.fill(loop->body, body, true);
}

void for_(Int begin, Int end, const std::function<void(Int)>& body) {
  Builder& builder = begin.builder();
  Instruction* const loop = builder.add(
      {.code = Code::for_, .type = begin.type(), .operands = {begin.instruction(), end.instruction()}});
  builder.fill(loop->body, [&] { body(Int(builder, loop)); }, true);
}

void for_(Builder& builder, size_t count, const std::function<void(Int)>& body) {
  for_(int32(builder, 0), int32(builder, count), body);
}

void independent_for(Builder& builder, size_t count, const std::function<void(Int)>& body) {
  for_(builder, count, [&](Int round) {
    round.instruction()->is_independent = true;
    body(round);
  });
}

Routine::Routine(Builder& builder, const std::vector<Type>& parameters,
                 const std::function<void(Arrays)>& body)
    : routine_(builder, builder.add({.code = Code::routine})) {
  builder.fill(routine_.instruction()->body, [&] {
    std::vector<Array<Real>> arrays;
    arrays.reserve(parameters.size());
    for (const Type type : parameters)
      arrays.emplace_back(builder, builder.add({.code = Code::parameter, .type = type}));
    body(arrays);
  });
}

void Routine::operator()(const std::vector<Array<Real>>& arrays) const {
  std::vector operands{routine_.instruction()};
  for (const Array<Real>& array : arrays) operands.push_back(array.storage());
  routine_.builder().add({.code = Code::call, .operands = std::move(operands)});
}

}  // namespace odec::kernel
