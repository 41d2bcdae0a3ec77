#include "compiler/integrate/steppers/implicit_error.h"

namespace odec::integrate {

void ImplicitError::measure(Trial& trial, const Vec& y, Real shift,
                            const std::function<Vec(const Vec&)>& solve,
                            const std::optional<Vec>& midstep_error) const {
  const RightHandSide& rhs = context_.rhs;
  const Vec weights = context_.tolerance.weights(y, trial.y);
  Var<Real> size(mean_square(trial.error, weights));
  const auto include = [&](Real other) {
    size = select(other > size, other, size);
  };  // a NaN in `size` stays
  const auto high_pass = [&](const Vec& error) {
    const Vec slow =
        solve(rhs.add_mass_times(context_.run.zeros(), shift, std::array{1.0}, std::array{error}));
    return error.map([&](Int i) { return error[i] - slow[i]; });
  };
  const auto sample = [&](Real time, const Vec& value, const Vec& error) {
    const Vec filtered = high_pass(error);
    return OutputError::Sample{time, value, {error, filtered, high_pass(filtered)}};
  };
  std::vector<OutputError::Sample> samples;
  if (outputs_) samples.push_back(sample(trial.step.end, trial.y, trial.error));

  if_(
      context_.is_interpolated,
      [&] {
        const DenseOutput dense = trial.interpolant();
        const Real half = real_like(dense.length, 0.5);
        const Vec middle = dense.at(half);
        const Vec error =
            midstep_error
                ? *midstep_error
                : solve(rhs.add_mass_times(rhs(trial.step.at(0.5), middle), -reciprocal(dense.length),
                                           std::array{1.0}, std::array{dense.derivative().at(half)}));
        include(mean_square(error, weights));
        if (outputs_)
          include(outputs_->size(std::array{samples[0], sample(trial.step.at(0.5), middle, error)}));
      },
      [&] {
        if (outputs_) include(outputs_->size(samples));
      });
  trial.error_size = size;
  context_.tolerance.raise_atol_to_measured_noise(y, trial.y, trial.step.length, size, solve);
}

}  // namespace odec::integrate
