#include "compiler/integrate/control/growing_modes.h"

#include <cmath>

#include "compiler/numerics/random.h"

namespace odec::integrate {
namespace {

// A search costs two to four factorisations. An ordinary run has one at its end, and before that at most one
// for so many steps and in each eighth of its time. The others have them at even times.
constexpr int runge_kutta_steps_per_search = 128;
constexpr double ordinary_searches = 8, wary_searches = 16, careful_searches = 256;

// A mode with h·|λ| below this is left to the error control: where a solution follows a mode that sets in, as
// at a cell's upstroke, the steps lag behind it by nearly so much. Over a mode that they damp, they grow far
// longer.
constexpr double least_reach = 6;
// The ladder starts at twice that, and ends at modes that would take 1e5 steps for each of the present ones.
constexpr int rungs = 4;  // a power of 2
constexpr double rung_ratio = 16;
// A real mode midway between two rungs shrinks to (3/5)^8 = 0.017 in passing them, and any other by more.
constexpr int iterations_per_rung = 4;
constexpr double died_away = 0.02;
// Two iterations change a mode by 4·σλ/(σ − λ)² of itself, which is at least 0.9 if this is its nearest rung.
// Modes that are far slower or faster stay as they are, or only change their sign.
constexpr double least_activity = 0.5;
// J need not be normal, so the norm of a mode that does not grow can still swing. Growth counts from the
// largest norm in the first iterations, and must be large. The last number then bounds Re λ/|λ| to about
// 0.01.
constexpr int settling_iterations = 8;
constexpr double sure_growth = 100;
constexpr int most_iterations = 512;
// A mode that outlasts this many at its rung is lightly damped. A real one loses a factor of 3,000 meanwhile.
constexpr int lightly_damped_iterations = 16;

// Of a residual. An iterative solver's error must not pass for growth.
constexpr double solve_accuracy = 1e-3;

int steps_per_search(const Run& run) {
  return static_cast<int>(runge_kutta_steps_per_search * run.config.method.steps_per_runge_kutta_step());
}

}  // namespace

struct GrowingModes::Probe {
  Vec weights;
  VecVar vector;        // of norm 1
  Var<Real> amplitude;  // what its norm would be
  Var<Real> found;      // |λ|, or 0
  Var<Bool> oscillates;

  Real norm(const Vec& v) const {
    // On a GPU, the maximum of two f64 takes several instructions.
    const auto scaled = [&](Int i) { return to_real(Type::f32, v[i] * weights[i]); };
    return to_real(v.type(), largest_magnitude(generate(v.builder(), Type::f32, v.size(), scaled)));
  }
  // Returns by how much the vector had grown.
  Real normalise() {
    const Vec v = vector.get();
    const Real gain = norm(v), per_gain = reciprocal(gain);
    vector.set(v.map([&](Int i) { return per_gain * v[i]; }));
    amplitude = select(is_finite(gain), min(gain * amplitude, 1 / epsilon(v.type())), 0);
    return gain;
  }
  Bool is_undecided() const { return amplitude > died_away && found == 0; }
};

GrowingModes::GrowingModes(Run& run, const RightHandSide& rhs, const Tolerance& tolerance)
    : run_(run),
      rhs_(rhs),
      tolerance_(tolerance),
      is_wary_(boolean(run.builder, false)),
      is_careful_(boolean(run.builder, false)),
      next_steps_(run.integer(0)),
      next_time_(run.time(0)),
      last_step_(run.number(0)),
      longest_step_(run.number(0)) {}

void GrowingModes::load(Bool repeats) {
  is_wary_ = is_wary_ && repeats;
  is_careful_ = is_careful_ && repeats;
}

void GrowingModes::start() {
  last_step_ = 0;
  schedule(run_.integer(0));
}

void GrowingModes::schedule(Int steps) {
  const Real share = select(is_careful_, 1 / careful_searches,
                            select(is_wary_, run_.time(1 / wary_searches), 1 / ordinary_searches));
  const Real interval = share * (run_.clock.end() - run_.clock.start());
  next_steps_ = select(is_wary_, steps, steps + steps_per_search(run_));
  next_time_ = run_.t() + interval;
  longest_step_ = select(is_careful_, run_.to_working(interval), INFINITY);
}

Bool GrowingModes::search(Int steps) {
  // Steps that resolve a mode must not lose sight of it.
  const double steps_per_stride = run_.config.method.steps_per_runge_kutta_step();
  const Real stride = steps_per_stride * last_step_;
  const Finding finding = climb_ladder(select(is_careful_, 2 * least_reach * stride, stride));
  const Bool grows = finding.speed > 0, was_unwatched = !is_wary_ && steps <= steps_per_search(run_);
  const Bool repeats = !is_careful_ && (grows || (finding.oscillates && was_unwatched));
  is_careful_ = is_careful_ || grows;
  is_wary_ = is_wary_ || is_careful_ || finding.oscillates;
  schedule(steps);
  longest_step_ = min(longest_step_, reciprocal(steps_per_stride * finding.speed));
  return repeats;
}

// The algebraic variables follow from the others, and tangents have the same modes as their states.
Bool GrowingModes::is_searched(Int i) const {
  std::vector<int> flags;
  for (const derive::Variable& variable : run_.problem.variables)
    flags.push_back(variable.declared >= 0 && flags.size() < run_.problem.differential);
  return ConstantTable<Int>(run_.builder, Type::i32, flags)[i] != 0;
}

GrowingModes::Finding GrowingModes::climb_ladder(Real h) const {
  const Vec y = run_.y.get(), weights = tolerance_.weights(y, y);
  const RightHandSide::Linearisation linear = rhs_.linearise(run_.t(), y);
  // A mode that no moving variable excites stays at rest, as an absent population does.
  const Vec start = y.map([&](Int i) {
    const Real noise = patternless(y.type(), i);
    return select(
        is_searched(i) && linear.f[i] != 0,
        fma(0.5, noise, select(noise < 0, run_.number(-0.5), 0.5)) * estimate_reciprocal(weights[i]), 0);
  });
  Probe probe{weights, VecVar(start), Var(select(h > 0, run_.number(1), 0)), Var(run_.number(0)),
              Var(boolean(run_.builder, false))};

  // The first climb is quick, and the second lingers where something is left. Each takes the top rung first,
  // since the filters at the two ends often leave nothing.
  Var<Int> position(run_.integer(0));
  const Real lowest = 2 * least_reach * estimate_reciprocal(h);
  Var<Real> shift(lowest);
  while_(
      run_.builder, [&] { return probe.is_undecided() && position < 2 * rungs; },
      [&] {
        const Bool lingers = position >= rungs;
        const Int rung = (position + (rungs - 1)) & (rungs - 1);
        shift = select(rung == rungs - 1, std::pow(rung_ratio, rungs - 1) * lowest,
                       select(rung == 0, lowest, rung_ratio * shift));
        const std::unique_ptr<LinearSolver> solver = rhs_.make_linear_solver();
        solver->setup(linear.jacobian, {shift}, boolean(run_.builder, true));
        solver->aim({run_.t(), y, shift, weights, run_.number(0), solve_accuracy});
        iterate_at(probe, *solver, shift, rung, lingers);
        position = position + 1;
      });
  return {probe.found, probe.oscillates};
}

// With w = σ·(σ − J)⁻¹·v, a mode's share of w is σ/(σ − λ), and that of v − w is −λ/(σ − λ). So w is a
// low-pass filter and v − w a high-pass one, their difference is the Cayley transform, and their ratio is
// |λ|/σ.
void GrowingModes::iterate_at(Probe& probe, const LinearSolver& solver, Real shift, Int rung,
                              Bool lingers) const {
  constexpr int filter_iterations = 2;
  const Bool is_end = rung == 0 || rung == rungs - 1;
  const Int least_iterations = select(lingers, run_.integer(settling_iterations), iterations_per_rung);
  Var<Int> iteration(select(is_end, run_.integer(-filter_iterations), 0));
  Var<Real> low_sum(run_.number(0)), high_sum(run_.number(0)), growth(run_.number(1));
  Var<Real> activity(run_.number(0));  // a moving average
  Var<Real> per_gain(run_.number(1));  // of the last iteration
  const VecVar before(probe.vector.get());
  const auto is_near = [&] { return activity > least_activity && (rung != 0 || 2 * high_sum > low_sum); };
  while_(
      run_.builder,
      [&] {
        return probe.is_undecided() &&
               (iteration < least_iterations ||
                (lingers && is_near() && growth > died_away && iteration < most_iterations));
      },
      [&] {
        const Vec v = probe.vector.get(), solved = solver.solve(v);
        const Vec low = v.map([&](Int i) { return select(is_searched(i), shift * solved[i], 0); });
        // What lies beyond the ladder's ends is filtered out.
        const Bool filters = iteration < 0;
        const Real of_v = select(filters && rung != 0, 0, run_.number(-1)),
                   of_low = select(filters, 1, run_.number(2));
        const auto next = [&](Int i) { return fma(of_low, low[i], of_v * v[i]); };
        if_(lingers && !filters, [&] {
          // A mode right at σ is magnified without bound, and must not outweigh the other iterations.
          const Real low_norm = probe.norm(low), weight = estimate_reciprocal(max(low_norm, 1));
          low_sum = fma(weight, low_norm, low_sum);
          high_sum = fma(weight, probe.norm(v.map([&](Int i) { return v[i] - low[i]; })), high_sum);
          const Real change =
              probe.norm(v.map([&](Int i) { return fma(-per_gain, before.elements()[i], next(i)); }));
          activity = fma(0.25, min(change, 2) - activity, activity);
          before.set(v);
        });
        probe.vector.set(v.map(next));
        iteration = iteration + 1;
        if_(lingers || iteration == iterations_per_rung, [&] {
          const Real gain = probe.normalise(), grown = gain * growth;
          per_gain = estimate_reciprocal(gain);
          growth = select(iteration <= settling_iterations, min(grown, 1), grown);
          probe.found = select(growth > sure_growth && is_near(), shift * high_sum / low_sum, 0);
        });
      });
  probe.oscillates = probe.oscillates || iteration > lightly_damped_iterations;
}

}  // namespace odec::integrate
