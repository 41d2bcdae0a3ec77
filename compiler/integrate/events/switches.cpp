#include "compiler/integrate/events/switches.h"

#include <algorithm>
#include <cmath>

#include "compiler/derive/time_switches.h"
#include "compiler/symbolic/traverse.h"

namespace odec::integrate {
namespace {

using derive::Switch;

// Enough to close in on a bounce that is over in 1e-12 of a step.
constexpr int max_bisections = 96;

std::vector<Expr> arguments_of(const std::vector<Switch>& switches) {
  std::vector<Expr> arguments(switches.size());
  std::ranges::transform(switches, arguments.begin(), &Switch::argument);
  return arguments;
}

}  // namespace

Switches::Switches(Run& run)
    : run_(run),
      state_switches_(run.problem.signs_then_floors()),
      time_modes_(run.discrete(Discrete::time_modes)),
      state_modes_(run.discrete(Discrete::state_modes)) {
  if (!run.problem.time_switches.empty()) {
    auto [outputs, next_change] = derive::solve_time_switches(run.problem);
    outputs.push_back(next_change);
    in_time_.emplace(run.environment, outputs, Formula::Signature{.result = Type::f64});
  }
  if (!state_switches_.empty())
    root_finder_.emplace(run, arguments_of(state_switches_), 0,
                         std::ranges::count_if(state_switches_, &Switch::is_floor), max_bisections);
}

void Switches::start() {
  state_modes_.fill(run_.number(0));
  if (run_.problem.saltation.shifts.empty()) return;
  // As a moment before, so that a switch right at the start counts as changing there.
  if (in_time_)
    time_modes_.set(time_values(run_.t() - fma(8, run_.clock.rounding_at(run_.t()), 1e-28))
                        .slice(0, time_modes_.elements().size()));
  if (root_finder_) while_(run_.builder, [&] { return update_in_state(); }, [] {});
}

Vec Switches::time_values(Real time) const { return (*in_time_)(time, std::vector<Vec>{}); }

Vec Switches::state_values() const {
  return root_finder_->modes_at(root_finder_->restrict(DenseOutput::point(run_.t(), run_.y.get())),
                                run_.number(0));
}

std::vector<Real> Switches::changes() const {
  std::vector<Real> flags;
  flags.reserve(run_.problem.time_switches.size() + state_switches_.size());
  const Vec in_time = in_time_ ? time_values(run_.t()) : Vec(),
            in_state = root_finder_ ? state_values() : Vec();
  for (size_t i = 0; i < run_.problem.time_switches.size(); ++i)
    flags.push_back(to_real(run_.config.real, in_time[i] != time_modes_.elements()[i]));
  for (const Switch& each : run_.problem.state_switches) {
    const size_t i = std::ranges::find(state_switches_, each.mode, &Switch::mode) - state_switches_.begin();
    flags.push_back(to_real(run_.config.real, in_state[i] != state_modes_.elements()[i]));
  }
  return flags;
}

Real Switches::update_in_time() {
  if (!in_time_) return run_.time(INFINITY);
  const Vec values = time_values(run_.t());
  time_modes_.set(values.slice(0, values.size() - 1));
  return values[values.size() - 1];
}

Bool Switches::update_in_state() {
  if (!root_finder_) return boolean(run_.builder, false);
  const Vec old = state_modes_.get();
  const Vec modes = state_values();
  const Bool are_same =
      all_of(modes, [&](Int i) { return modes[i] == old[i] || !(is_finite(modes[i]) || is_finite(old[i])); });
  state_modes_.set(modes);
  return !are_same;
}

bool Switches::reads_time() const {
  return dependents(arguments_of(state_switches_), {run_.problem.time}).contains(run_.problem.time);
}

RootFinder::Crossing Switches::first_crossing(const DenseOutput& dense) const {
  return root_finder_->first_crossing(root_finder_->restrict(dense), run_.number(0), run_.number(1),
                                      state_modes_.get(), epsilon(run_.config.real));
}

}  // namespace odec::integrate
