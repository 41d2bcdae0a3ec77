#include "compiler/numerics/replicated.h"

namespace odec::numerics {

VariableBank::VariableBank(Builder& builder, size_t members, const Body& declare) : members_(members) {
  for (Instruction* storage : builder.declared_by(declare)) {
    const LocalArray<StagedValue> own(builder, storage);
    variables_.push_back({own, {builder, own.type(), members * own.size(), storage->uniform}});
  }
  for_(builder, members, [&](Int member) { copy(member, true); });
}

void VariableBank::as_member(Int member, const Body& body) const {
  copy(member, false);
  body();
  copy(member, true);
}

void VariableBank::copy(Int member, bool keeps) const {
  for (const auto& [own, all] : variables_)
    for (size_t i = 0; i < own.size(); ++i)
      keeps ? all.set(member + i * members_, own[i]) : own.set(i, all[member + i * members_]);
}

}  // namespace odec::numerics
