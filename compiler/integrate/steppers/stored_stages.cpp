#include "compiler/integrate/steppers/stored_stages.h"

namespace odec::integrate {

void StoredStages::set(Int stage, const Vec& value) const {
  each(array_.builder(), size_, [&](Int i) { array_.set(stage * size_ + i, value[i]); });
}

Vec StoredStages::operator[](size_t stage) const {
  return {array_.builder(), array_.type(), size_,
          [array = array_, first = stage * size_](Int i) { return array[i + first]; }};
}

Vec StoredStages::sum_before(Int stage, const Matrix& rows) const {
  Builder& builder = array_.builder();
  Weights square;
  for (size_t i = 0; i < stages_; ++i) {
    square.insert(square.end(), rows[i].begin(), rows[i].end());
    square.resize((i + 1) * stages_);
  }
  const ConstantTable<Real> weights(builder, array_.type(), square);
  const auto term = [&](Int j, Int i) { return array_[j * size_ + i]; };
  const Int first = int32(builder, 0);
  const Real first_weight = weights[stage * stages_];
  const VecVar sum(
      generate(builder, array_.type(), size_, [&](Int i) { return first_weight * term(first, i); }));
  for_(first + 1, stage, [&](Int j) {
    const Real weight = weights[stage * stages_ + j];
    if_(weight != 0, [&] {
      each(builder, size_, [&](Int i) { sum.elements().set(i, fma(weight, term(j, i), sum.elements()[i])); });
    });
  });
  return sum.get();
}

Real stage_time(const TimeStep& step, const Weights& c, Int stage) {
  const Real share = ConstantTable<Real>(stage.builder(), Type::f64, c)[stage];
  return select(share == 1, step.end, fma(share, to_f64(step.length), step.start));
}

}  // namespace odec::integrate
