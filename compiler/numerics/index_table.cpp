#include "compiler/numerics/index_table.h"

namespace odec::numerics {

using namespace kernel;

Int look_up_index(std::span<const double> indices, Int member) {
  Builder& builder = member.builder();
  const auto size = std::ssize(indices);
  const auto whole = [&](std::int64_t i) { return static_cast<std::int64_t>(indices[i]); };
  const auto breaks = [&](std::int64_t stride) {
    std::vector<std::int64_t> places;
    for (std::int64_t i = 1; i < size && places.size() < 2; ++i)
      if (whole(i) - whole(i - 1) != stride) places.push_back(i);
    return places;
  };
  const std::int64_t stride = size > 1 ? whole(1) - whole(0) : 0;
  if (breaks(stride).empty()) return member * stride + whole(0);
  if (const std::vector<std::int64_t> wraps = breaks(1); wraps.size() == 1)
    return member + select(member < wraps[0], int32(builder, whole(0)), whole(wraps[0]) - wraps[0]);
  return ConstantTable<Int>(builder, Type::i32, indices)[member];
}

}  // namespace odec::numerics
