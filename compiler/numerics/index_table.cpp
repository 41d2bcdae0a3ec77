#include "compiler/numerics/index_table.h"

namespace odec::numerics {

using namespace kernel;

namespace {

// The first two places at which the indices do not advance by the stride.
std::vector<size_t> breaks(std::span<const double> indices, double stride) {
  std::vector<size_t> places;
  for (size_t i = 1; i < indices.size() && places.size() < 2; ++i)
    if (indices[i] - indices[i - 1] != stride) places.push_back(i);
  return places;
}

double first_stride(std::span<const double> indices) {
  return indices.size() > 1 ? indices[1] - indices[0] : 0;
}

}  // namespace

bool needs_table(std::span<const double> indices) {
  return !breaks(indices, first_stride(indices)).empty() && breaks(indices, 1).size() != 1;
}

Int look_up_index(std::span<const double> indices, Int member) {
  Builder& builder = member.builder();
  const auto whole = [](auto number) { return static_cast<std::int64_t>(number); };
  if (member.constant()) return int32(builder, whole(indices[*member.constant()]));
  if (needs_table(indices)) return ConstantTable<Int>(builder, Type::i32, indices)[member];
  const double stride = first_stride(indices);
  if (breaks(indices, stride).empty()) return member * whole(stride) + whole(indices[0]);
  const std::int64_t wrap = whole(breaks(indices, 1).front());
  return member + select(member < wrap, int32(builder, whole(indices[0])), whole(indices[wrap]) - wrap);
}

}  // namespace odec::numerics
