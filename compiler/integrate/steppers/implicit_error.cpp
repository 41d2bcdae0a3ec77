#include "compiler/integrate/steppers/implicit_error.h"

namespace odec::integrate {

void ImplicitError::measure(Trial& trial, const Vec& y, const std::function<Vec(const Vec&)>& solve) const {
  const RightHandSide& rhs = context_.rhs;
  const Vec weights = context_.tolerance.weights(y, trial.y);
  Var<Real> size(mean_square(trial.error, weights));
  if_(context_.is_interpolated, [&] {
    const DenseOutput dense = trial.interpolant();
    const Real half = real_like(dense.length, 0.5);
    const Vec defect = rhs.add_mass_times(rhs(trial.step.at(0.5), dense.at(half)), -reciprocal(dense.length),
                                          std::array{1.0}, std::array{dense.derivative().at(half)});
    const Real between = mean_square(solve(defect), weights);
    size = select(between > size, between, size);  // a NaN in `size` stays
  });
  trial.error_size = size;
}

}  // namespace odec::integrate
