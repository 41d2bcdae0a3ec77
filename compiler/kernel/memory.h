// What a kernel can change: a lane's own variables and arrays, and the device's memory.
#pragma once

#include <span>

#include "compiler/kernel/values.h"

namespace odec::kernel {

// A handle to elements of a lane's own, which last to the end of the enclosing region and start undefined.
// Where all indices are constants, the elements are registers. An index that differs between lanes is slow on
// a CPU.
template <class T>
class LocalArray {
 public:
  LocalArray() = default;  // null
  LocalArray(Builder& builder, Instruction* storage) : storage_(builder, storage) {}
  LocalArray(Builder& builder, Type type, size_t size, bool uniform = false)
      : LocalArray(builder, builder.add({.code = Opcode::declare,
                                         .type = type,
                                         .integer = static_cast<std::int64_t>(size),
                                         .uniform = uniform})) {}

  Builder& builder() const { return storage_.builder(); }
  Instruction* storage() const { return storage_.instruction(); }
  Type type() const { return storage_.type(); }
  size_t size() const { return storage()->integer; }
  // Makes room for one more element, wherever the array was declared, and returns its index.
  size_t grow() const { return storage()->integer++; }

  T operator[](Int index) const {
    return {
        builder(),
        builder().add({.code = Opcode::read, .type = type(), .operands = {storage(), index.instruction()}})};
  }
  T operator[](size_t index) const { return (*this)[int32(builder(), index)]; }
  void set(Int index, T value) const {
    builder().add({.code = Opcode::write, .operands = {storage(), index.instruction(), value.instruction()}});
  }
  void set(size_t index, T value) const { set(int32(builder(), index), value); }

 private:
  StagedValue storage_;
};

enum class Sharing { per_lane, uniform };

// A variable. It reads as its current value wherever a T is wanted.
template <class T>
class Var {
 public:
  using Staged = T;

  explicit Var(T initial, Sharing sharing = Sharing::per_lane)
      : cell_(initial.builder(), initial.type(), 1, sharing == Sharing::uniform) {
    *this = initial;
  }
  Var(Var&&) noexcept = default;
  ~Var() = default;

  Builder& builder() const { return cell_.builder(); }
  Type type() const { return cell_.type(); }
  T get() const { return cell_[0]; }
  operator T() const { return get(); }

  template <class Source>
    requires Operands<Var, Source>
  Var& operator=(const Source& value) {
    cell_.set(0, T(builder(), detail::lift<T>(*this, value)));
    return *this;
  }
  Var& operator=(const Var& other) { return *this = other.get(); }

 private:
  LocalArray<T> cell_;
};

// Constants that are chosen at run time.
template <class T>
class ConstantTable {
 public:
  template <class Entries>
  ConstantTable(Builder& builder, Type type, const Entries& entries)
      : table_(builder, builder.table(type, {entries.begin(), entries.end()})) {}

  T operator[](Int index) const {
    return {table_.builder(),
            table_.builder().add({.code = Opcode::lookup,
                                  .type = table_.type(),
                                  .operands = {table_.instruction(), index.instruction()}})};
  }

 private:
  StagedValue table_;
};

// An address in device memory, and the type of what is there. On a CPU, access is fastest where the address
// is the same in all lanes and neighbouring lanes have neighbouring indices.
template <class T>
struct Pointer {
  Int address;
  Type element;

  Pointer operator+(Int elements) const {
    return {address + to_i64(elements) * size_in_bytes(element), element};
  }
  Bool is_null() const { return address == 0; }

  T operator[](Int index) const { return access(Opcode::load, Op::constant, element, {index}); }
  T operator[](std::int64_t index) const { return (*this)[int32(address.builder(), index)]; }
  T load_fresh() const {
    return access(Opcode::load_fresh, Op::constant, element, {int32(address.builder(), 0)});
  }
  void store(Int index, T value) const {
    access(Opcode::store, Op::constant, Type::none, {index, narrowed(value)});
  }
  // Op::add for any type; Op::min and Op::max for integers.
  void atomic(Op op, Int index, T value) const {
    access(Opcode::atomic, op, Type::none, {index, narrowed(value)});
  }
  T group_add(T amount) const { return access(Opcode::group_add, Op::constant, element, {amount}); }

 private:
  T narrowed(T value) const {
    if constexpr (std::same_as<T, Real>)
      return to_real(element, value);
    else
      return to_int(element, value);
  }

  T access(Opcode code, Op op, Type type, std::initializer_list<StagedValue> rest) const {
    std::vector operands{address.instruction()};
    for (const StagedValue& operand : rest) operands.push_back(operand.instruction());
    return {address.builder(),
            address.builder().add({.code = code, .type = type, .operands = operands, .op = op})};
  }
};

// Reads the members of the struct that a kernel is called with, which are all eight bytes wide.
template <class Struct>
class Arguments {
 public:
  explicit Arguments(Builder& builder) : builder_(&builder) {}

  Builder& builder() const { return *builder_; }
  Real operator[](double Struct::* member) const { return {*builder_, read(Type::f64, member)}; }
  template <std::integral Member>
  Int operator[](Member Struct::* member) const {
    return {*builder_, read(Type::i64, member)};
  }
  template <class T>
  Pointer<T> pointer(std::uint64_t Struct::* member, Type element) const {
    return {(*this)[member], element};
  }

 private:
  template <class Member>
  Instruction* read(Type type, Member Struct::* member) const {
    static_assert(sizeof(Member) == 8);
    const Struct layout{};
    const auto offset =
        reinterpret_cast<const char*>(&(layout.*member)) - reinterpret_cast<const char*>(&layout);
    return builder_->add({.code = Opcode::argument, .type = type, .integer = offset});
  }

  Builder* builder_;
};

}  // namespace odec::kernel
