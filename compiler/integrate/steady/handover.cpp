#include "compiler/integrate/steady/handover.h"

namespace odec::integrate {

Real Handover::row(Int number) const {
  return (rows() + to_i64(number) * run_.arguments[&SolveArguments::stride])[run_.index.get()];
}

void Handover::leave_outcome(Int status, Int steps) const {
  run_.store(rows(), run_.integer(0), 0, 0,
             Vec(run_.builder, Type::f64, {to_real(Type::f64, status), to_real(Type::f64, steps)}));
}

void Handover::leave(const Vec& values) const {
  run_.store(rows(), run_.integer(0), 0, first_value, values.only(run_.config.leg.handed));
}

void Handover::take(const VecVar& values) const {
  const std::vector<size_t>& handed = run_.config.leg.handed;
  std::vector<int> rows_of(values.elements().size(), -1);
  for (size_t i = 0; i < handed.size(); ++i) rows_of[handed[i]] = static_cast<int>(first_value + i);
  const ConstantTable<Int> numbers(run_.builder, Type::i32, rows_of);
  each(run_.builder, rows_of.size(), [&](Int i) {
    values.elements().set(
        i, select(numbers[i] < 0, values.elements()[i], run_.to_working(row(max(numbers[i], 0)))));
  });
}

}  // namespace odec::integrate
