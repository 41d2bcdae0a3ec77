#include "compiler/kernel/control.h"

namespace odec::kernel {

void if_(Bool condition, const Body& then, const Body& otherwise) {
  if (const auto known = condition.constant()) {
    if (const Body& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  Builder& builder = condition.builder();
  Instruction* const branch = builder.add({.code = Opcode::if_, .operands = {condition.instruction()}});
  builder.fill(branch->body, then);
  if (otherwise) builder.fill(branch->other, otherwise);
}

void while_(Builder& builder, const std::function<Bool()>& condition, const Body& body) {
  Instruction* const loop = builder.add({.code = Opcode::while_});
  builder.fill(loop->other, [&] { loop->operands = {condition().instruction()}; });
  builder.fill(loop->body, body, true);
}

void for_(Int begin, Int end, const std::function<void(Int)>& body) {
  Builder& builder = begin.builder();
  Instruction* const loop = builder.add(
      {.code = Opcode::for_, .type = begin.type(), .operands = {begin.instruction(), end.instruction()}});
  builder.fill(loop->body, [&] { body(Int(builder, loop)); }, true);
}

void for_(Builder& builder, size_t count, const std::function<void(Int)>& body) {
  for_(int32(builder, 0), int32(builder, count), body);
}

void independent_for(Builder& builder, size_t count, const std::function<void(Int)>& body) {
  for_(builder, count, [&](Int counter) {
    counter.instruction()->is_independent = true;
    body(counter);
  });
}

Routine::Routine(Builder& builder, const std::vector<Type>& parameters,
                 const std::function<void(Arrays)>& body)
    : routine_(builder, builder.add({.code = Opcode::routine})) {
  builder.fill(routine_.instruction()->body, [&] {
    std::vector<LocalArray<Real>> arrays;
    arrays.reserve(parameters.size());
    for (const Type type : parameters)
      arrays.emplace_back(builder, builder.add({.code = Opcode::parameter, .type = type}));
    body(arrays);
  });
}

void Routine::operator()(const std::vector<LocalArray<Real>>& arrays) const {
  std::vector operands{routine_.instruction()};
  for (const LocalArray<Real>& array : arrays) operands.push_back(array.storage());
  routine_.builder().add({.code = Opcode::call, .operands = std::move(operands)});
}

}  // namespace odec::kernel
