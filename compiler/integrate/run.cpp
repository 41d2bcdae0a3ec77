#include "compiler/integrate/run.h"

#include <cmath>

#include "compiler/integrate/time_table_view.h"

namespace odec::integrate {
namespace {

// Those that are times, or are multiplied by one, are f64 in either precision.
std::vector<Environment::DiscreteGroup> discrete_groups_of(const derive::Problem& problem, Type real) {
  std::vector<Environment::DiscreteGroup> groups;
  for (size_t i = 0; i < derive::discrete_groups; ++i) {
    const auto group = static_cast<Discrete>(i);
    const bool meets_time = group == Discrete::knot || group == Discrete::pieces ||
                            group == Discrete::forward_times || group == Discrete::time_modes ||
                            group == Discrete::lyapunov;
    groups.push_back({problem.discrete_symbols(group), meets_time ? Type::f64 : real});
  }
  return groups;
}

}  // namespace

Run::Run(Builder& builder, const derive::Problem& problem, const KernelConfig& config)
    : builder(builder),
      problem(problem),
      config(config),
      arguments(builder),
      environment(builder, config.real, problem.time, problem.run_inputs,
                  discrete_groups_of(problem, config.real)),
      index(integer(0)),
      clock(environment, problem.schedule, problem.has_restarts() || config.may_fix_steps()),
      y(new_vector()) {
  if (!problem.graph->matrices.empty()) environment.bind_matrices(arguments[&SolveArguments::matrices]);
}

Formula Run::formula(std::span<const Expr> outputs, int calls) {
  return {environment, outputs, {{problem.symbols()}, calls}};
}

void Run::store(Pointer<Real> output, Int row, size_t width, size_t first, const Vec& values) const {
  const Int stride = arguments[&SolveArguments::stride];
  const Int place = to_i64(row) * (stride * width) + to_i64(index);
  if_recording([&] {
    each(builder, values.size(),
         [&](Int i) { (output + to_i64(i + first) * stride).store(place, values[i]); });
  });
}

std::pair<Vec, Bool> Run::read_run_inputs() const {
  const size_t count = problem.settable.size();
  const Pointer<Int> columns = arguments.pointer<Int>(&SolveArguments::columns, Type::i64);
  static_assert(sizeof(abi::RunInput) == 2 * sizeof(std::int64_t));
  const LocalArray<Real> inputs(builder, Type::f64, problem.run_inputs.size());
  Var<Bool> are_finite(boolean(builder, true));
  const auto read = [&](Int i) {
    const Pointer<Real> values{columns[2 * i], Type::f64};
    inputs.set(i, time(NAN));
    if_(!values.is_null(), [&] {
      const Real value = values[index * to_int(Type::i32, columns[2 * i + 1])];
      inputs.set(i, value);
      const Bool is_left_alone =
          config.has(Feature::carry) ? bits_of(value) == abi::left_alone : boolean(builder, false);
      are_finite = are_finite && (is_finite(value) || is_left_alone);
    });
  };
  // It is done once in a run, so beyond a few a loop is as good, and much less code.
  constexpr size_t most_unrolled = 3;
  count > most_unrolled ? for_(builder, count, read) : each(builder, count, read);
  size_t next = count;
  for (const auto member : {&SolveArguments::start, &SolveArguments::warmup, &SolveArguments::duration})
    inputs.set(next++, arguments[member]);
  if (problem.observations.observing != model::Observing::none) {
    const TimeTableView own(*this, abi::duration_table, 1);
    if_(own.begin < own.end, [&] { inputs.set(count + 2, own.cell(own.begin, 0)); });
  }
  return {Vec(inputs), are_finite};
}

}  // namespace odec::integrate
