#include "compiler/integrate/steppers/stored_stages.h"

namespace odec::integrate {
namespace {

constexpr size_t part_size = 2;
constexpr size_t most_elements_at_once = 20;

Weights padded(const Matrix& rows, size_t columns) {
  Weights entries;
  for (size_t i = 0; i < rows.size(); ++i) {
    entries.append_range(rows[i]);
    entries.resize((i + 1) * columns);
  }
  return entries;
}

}  // namespace

StageWeights::StageWeights(Builder& builder, Type type, const Matrix& rows, size_t columns)
    : columns_(columns), entries_(builder, type, padded(rows, columns)) {}

StoredStages::StoredStages(Builder& builder, Type type, size_t size, size_t stages)
    : builder_(&builder), type_(type), size_(size) {
  for (size_t first = 0; first < size; first += part_size)
    parts_.emplace_back(builder, type, part_size * stages);
}

Real StoredStages::get(Int stage, size_t i) const {
  return parts_[i / part_size][stage * part_size + i % part_size];
}

void StoredStages::set(Int stage, size_t i, Real value) const {
  parts_[i / part_size].set(stage * part_size + i % part_size, value);
}

void StoredStages::set(Int stage, const Vec& value) const {
  for (size_t i = 0; i < size_; ++i) set(stage, i, value[i]);
}

Vec StoredStages::operator[](size_t stage) const {
  return {*builder_, type_, size_,
          [stored = *this, row = int32(*builder_, stage)](Int i) { return stored.get(row, *i.constant()); }};
}

void StoredStages::sum_twice(Int end, const std::function<Pair(Int)>& weights,
                             const std::function<Pair(size_t)>& start,
                             const std::function<void(size_t, Pair)>& finish) const {
  const size_t loops = (size_ + most_elements_at_once - 1) / most_elements_at_once;
  for (size_t loop = 0; loop < loops; ++loop) {
    const size_t first = loop * size_ / loops, count = (loop + 1) * size_ / loops - first;
    std::array<std::vector<Var<Real>>, 2> sums;
    for (size_t i = 0; i < count; ++i) {
      const Pair initial = start(first + i);
      for (const size_t k : {0, 1}) sums[k].emplace_back(initial[k]);
    }
    for_(int32(*builder_, 0), end, [&](Int stage) {
      const Pair weight = weights(stage);
      for (size_t i = 0; i < count; ++i) {
        const Real term = get(stage, first + i);
        for (const size_t k : {0, 1}) sums[k][i] = fma(weight[k], term, sums[k][i]);
      }
    });
    for (size_t i = 0; i < count; ++i) finish(first + i, {sums[0][i], sums[1][i]});
  }
}

Real stage_time(const TimeStep& step, const Weights& c, Int stage) {
  const Real share = ConstantTable<Real>(stage.builder(), Type::f64, c)[stage];
  return select(share == 1, step.end, fma(share, to_f64(step.length), step.start));
}

}  // namespace odec::integrate
