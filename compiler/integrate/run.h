#pragma once

#include <utility>

#include "compiler/derive/problem.h"
#include "compiler/integrate/control/clock.h"
#include "compiler/integrate/kernel_config.h"
#include "compiler/numerics/dense_output.h"
#include "compiler/numerics/formula.h"
#include "runtime/abi/kernel.h"

namespace odec::integrate {

using namespace numerics;
using abi::Feature;
using abi::SolveArguments;
using abi::Status;
using derive::Discrete;

// The run that a lane is solving, as all parts of the integrator see it. Every part is constructed at the top
// of the kernel, where it declares its variables and formulas; its methods then record code wherever they are
// called.
struct Run {
  Run(Builder& builder, const derive::Problem& problem, const KernelConfig& config);

  // In the whole batch, which selects its random numbers.
  Int number_in_batch() const {
    const Int in_chunk = to_i64(index);
    return arguments[&SolveArguments::first_run] +
           (config.has(Feature::carry) ? in_chunk * arguments[&SolveArguments::run_step] : in_chunk);
  }

  Real t() const { return clock.now(); }
  // Where `time` is in the step that starts now. A time that is a rounding before that counts as the start.
  Real theta_at(const DenseOutput& step, Real time) const {
    return max(to_working(time - clock.origin() - clock.elapsed()) * reciprocal(step.length), 0);
  }

  // A time of the kernel as results have it; see derive/backward.h. It is never -0.
  Real reported(Real value) const {
    return problem.schedule.is_backward ? select(value == 0, 0, -value) : value;
  }
  // One of the schedule's intervals, or where it has none the launch's.
  Real interval(Expr own, double SolveArguments::* otherwise) {
    return own ? environment.constant(own, Type::f64) : arguments[otherwise];
  }

  Real number(double value) const { return environment.number(value); }
  Real time(double value) const { return environment.f64_number(value); }
  Real to_working(Real value) const { return to_real(config.real, value); }
  Int integer(std::int64_t value) const { return int32(builder, value); }
  Int count(std::int64_t SolveArguments::* member) const { return to_int(Type::i32, arguments[member]); }
  VecVar new_vector() const { return {builder, config.real, problem.variables.size()}; }
  Vec zeros() const {
    return generate(builder, config.real, problem.variables.size(), [&](Int) { return number(0); });
  }

  const VecVar& discrete(Discrete group) const { return environment.discrete(std::to_underlying(group)); }

  // A function of time and the variables.
  Formula formula(std::span<const Expr> outputs, int calls);

  // Writes `values` to the columns from `first` on, in one row of an output whose rows have `width` columns.
  void store(Pointer<Real> output, Int row, size_t width, size_t first, const Vec& values) const;
  Pointer<Real> output(abi::Address SolveArguments::* member) const {
    return arguments.pointer<Real>(member, config.real);
  }

  // The inputs of run `index`, and whether all that were supplied are finite.
  std::pair<Vec, Bool> read_run_inputs() const;

  Builder& builder;
  const derive::Problem& problem;
  const KernelConfig& config;
  const Arguments<SolveArguments> arguments;
  Environment environment;

  Var<Int> index;
  Clock clock;
  VecVar y;
  // In a kernel that solves parts of a run again, whether this is the first time. Only then does it record.
  const Var<Bool>* is_recording = nullptr;
  void if_recording(const Body& record) const { is_recording ? if_(*is_recording, record) : record(); }
};

// Of an instant at which modes change or events fire.
enum class Side { before, after };

}  // namespace odec::integrate
