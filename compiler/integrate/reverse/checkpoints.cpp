#include "compiler/integrate/reverse/checkpoints.h"

namespace odec::integrate {
namespace {

constexpr int digit_bits = 3, base = 1 << digit_bits, digits = 3, places = digits * base;

// A window whose digits are all 0 takes a place that the others leave free.
Int place_of(Int window) {
  Int place = ((window >> (digits * digit_bits)) % digits) * base;
  for (int digit = digits; digit-- > 0;) {
    const Int value = (window >> (digit * digit_bits)) & (base - 1);
    place = select(value != 0, value + digit * base, place);
  }
  return place;
}

template <class T>
void copy_element(const LocalArray<T>& original, Int index, const LocalArray<T>& copies, Int place,
                  bool saves) {
  saves ? copies.set(place, original[index]) : original.set(index, copies[place]);
}

}  // namespace

Checkpoints::Checkpoints(Builder& builder, std::span<Instruction* const> storage)
    : builder_(builder), windows_(builder, Type::i32, places, true) {
  for (Instruction* original : storage) {
    const auto size = static_cast<size_t>(original->integer);
    if (size == 0) continue;
    const Type type = original->type == Type::boolean ? Type::i32 : original->type;
    copies_.push_back(
        {original, LocalArray<Real>(builder, type, places * size, original->uniform).storage(), size});
  }
}

void Checkpoints::clear() const {
  for_(builder_, places, [&](Int place) { windows_.set(place, int32(builder_, 0)); });
}

void Checkpoints::transfer(Int place, bool saves) const {
  for (const auto& [original, copies, size] : copies_) {
    each(builder_, size, [&](Int i) {
      const Int index = place * size + i;
      if (is_real(original->type))
        return copy_element<Real>({builder_, original}, i, {builder_, copies}, index, saves);
      const LocalArray<Int> integers(builder_, copies);
      if (original->type != Type::boolean)
        return copy_element<Int>({builder_, original}, i, integers, index, saves);
      const LocalArray<Bool> flags(builder_, original);
      saves ? integers.set(index, to_int(Type::i32, flags[i])) : flags.set(i, integers[index] != 0);
    });
  }
}

void Checkpoints::save(Int window) const {
  const Int place = place_of(window);
  windows_.set(place, window);
  transfer(place, true);
}

Int Checkpoints::restore(Int window) const {
  Var<Int> latest(int32(builder_, 0), Sharing::uniform);
  for_(builder_, places,
       [&](Int place) { latest = max(latest, select(windows_[place] <= window, windows_[place], 0)); });
  if_(latest > 0, [&] { transfer(place_of(latest), false); });
  return latest;
}

}  // namespace odec::integrate
