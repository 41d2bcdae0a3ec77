// Many objects of one type that has staged variables, with the code of one.
#pragma once

#include <deque>

#include "compiler/numerics/vec.h"

namespace odec::numerics {

// A set of values for each member, of the variables that some code has declared.
class VariableBank {
 public:
  // Every member starts with the values that `declare` leaves.
  VariableBank(Builder& builder, size_t members, const Body& declare);

  // Records `body` with the variables at this member's values, and keeps what it makes of them.
  void as_member(Int member, const Body& body) const;

 private:
  void copy(Int member, bool keeps) const;

  struct Variable {
    LocalArray<StagedValue> own;
    LocalArray<StagedValue> all;
  };
  size_t members_;
  std::vector<Variable> variables_;
};

// As many objects as there are members where the layout unrolls, and otherwise one and a VariableBank.
template <class T>
class Replicated {
 public:
  Replicated(Builder& builder, size_t members, const std::function<T()>& make)
      : builder_(builder), members_(members) {
    if (builder.layout().is_rolled(members))
      bank_.emplace(builder, members, [&] { objects_.push_back(make()); });
    else
      while (objects_.size() < members) objects_.push_back(make());
  }

  void visit(const std::function<void(T&, Int)>& body) {
    if (bank_)
      return for_(builder_, members_,
                  [&](Int i) { bank_->as_member(i, [&] { body(objects_.front(), i); }); });
    for (size_t i = 0; i < members_; ++i) body(objects_[i], int32(builder_, i));
  }

 private:
  Builder& builder_;
  size_t members_;
  std::deque<T> objects_;
  std::optional<VariableBank> bank_;
};

}  // namespace odec::numerics
