// A model in the one form that the integrator takes: y' = f(t, y, z) and 0 = g(t, y, z) with g solvable for
// z, smooth between the switches, and with parameters replaced by what is given at run time.
#pragma once

#include <algorithm>

#include "compiler/derive/delays.h"
#include "compiler/derive/surfaces.h"
#include "compiler/model/model.h"

namespace odec::derive {

using model::NamedExpr;
using symbolic::Expr;
using symbolic::ExprMap;
using symbolic::ExprSet;

// Two ways of computing one instant, such as 0.3 and 3*0.1, agree to this share of the times that go into
// them.
inline constexpr double time_rounding = 0x1p-49;

struct Variable {
  std::string name;
  Span span;
  Expr symbol;
  Expr initial;       // of the given values; for an algebraic variable, a guess
  Expr equation;      // its rate; for an algebraic variable, a residual that depends on it
  int declared = -1;  // its place among the model's states, if it is one
};

// `mode` is a symbol that stands for `argument > 0`, or for floor(argument). It is held during a step, and
// the step ends where it should change.
struct Switch {
  Expr mode;
  Expr argument;  // may use the modes of earlier switches, and that of a kink its own
  bool is_floor;
  bool is_kink = false;  // nothing jumps at it but the slopes of the equations
};

struct Assignment {
  Expr symbol;
  Expr value;
};

// An event is triggered once for each rise of its level by 1.
struct Event {
  Expr level;
  Expr level_before_start;  // null where it is whatever the level is at the start
  std::vector<Expr> times;  // at which it is triggered instead; see listed_times.h
  std::vector<Assignment> assignments;
  Expr jumping_difference;  // of an equality whose sides can jump, as in x % 2 == 0; else null
  Expr guard;               // what else must hold where an equality is met, or null
  Expr loses_rebound;       // a condition on the values after it, or null; see rebounds.h
  bool stops = false;
  bool rests = false;
  bool is_equality = false;    // the level is the sign of a difference, and it fires on meeting or passing 0
  bool has_condition = false;  // rather than times
  int log_number = -1;         // its place among the named events
  // As in model::Event.
  Expr delay;
  Expr priority;
  bool is_cancellable = false;
  std::vector<Assignment> captures;
  std::vector<Expr> draws;
  Span span;
};

// What an output is the sensitivity of. Both are empty for other outputs.
struct DerivativeOf {
  std::string output;  // a scalar or a whole array
  std::string by;      // a parameter or a state
};

struct SavedValue : NamedExpr {
  DerivativeOf derivative;
};

struct Summary : model::Summary {
  // For crossings that are read off the interpolant: its condition is `subject > 0`, or else the opposite.
  bool is_for_positive = true;
  // If given, the summary is instead the derivative of an extreme or a distance, and this is the subject's.
  Expr tangent;
  // If given, this is added to the integral before each jump, and taken off after it.
  Expr gain_at_jump;
  DerivativeOf derivative;
  // Of loglik and its derivatives, which have no subject: what one row of the observations adds.
  Expr term;
};

// A parameter, or a state's initial value.
struct ModelValue {
  std::string name;
  model::ParentArray array;
  bool is_state = false;
  std::optional<double> default_value;  // absent where it follows from other values
};

// A symbol that is added to a parameter or an initial value, to differentiate by.
struct Perturbation {
  ModelValue of;
  Expr symbol;
  Expr value;  // what it is added to
};

// What tangents go through at an instant where modes change or events fire.
struct Saltation {
  // Whether each time switch changes, each state switch, and last whether a dose or listed time is due.
  std::vector<Expr> changes;
  // For each differential variable but the tangents, the slope with which it arrived, or else NaN. In a stiff
  // run that is far more accurate than its rate, which magnifies the solver's error.
  std::vector<Expr> slopes;
  std::vector<Assignment>
      shifts;  // how far the instant moves for each direction; of `changes`, in the old modes
  std::vector<Assignment> before;
  std::vector<Assignment> after;
};

// The tangents whose growth gives the Lyapunov exponents. Each jump makes them orthonormal. Their rates also
// make up for the `decay` that the first last showed, so that it is steady near a rest point and allows long
// steps. Without either, the logarithm of a tangent's length would be larger by offset - decay*t.
struct LyapunovTangents {
  Expr decay;                 // null if there are none
  std::vector<Expr> offsets;  // one for each
  Expr first;                 // of their differential variables, which are adjacent
  size_t size = 0;            // how many each has
};

// The symbols through which tables reach the equations; they change at the tables' times.
struct ForcingSymbols {
  Expr knot;                       // the time from which the inputs' cubics count
  std::vector<Expr> coefficients;  // four for each input
  std::vector<Expr> dosed;         // states
  std::vector<Expr> infusions;     // a rate for each of them
};

// How a table of observations reaches the summaries' terms.
struct Observations {
  model::Observing observing = model::Observing::none;
  // A row's data, which are NaN where it has none, and then the parameters that it gives values to.
  std::vector<Expr> cells;
  std::vector<Expr> arguments;   // of the distributions
  std::vector<Expr> logarithms;  // those of them whose logarithm is taken, so that their small values matter
};

// What a table of dosing records holds beside doses.
enum class Records { none, without_steady_states, with_steady_states };

// Doses whose times and amounts are formulas, and the other rows of dosing records. The table of doses then
// has the columns of abi::regimen, and `forcing.infusions` goes on with a set of tangents for each
// perturbation.
struct Regimen {
  // What the dose of one row comes to, or the derivative of that by a perturbation.
  struct Effect {
    Expr lag;
    Expr length;                // of an infusion; 0 for a bolus
    std::vector<Expr> targets;  // the dosed states, or their tangents
    std::vector<Expr> boluses;  // for each of them
    std::vector<Expr> rates;
  };

  bool is_used = false;
  Records records = Records::none;
  std::vector<Expr> cells;         // of a row, from abi::regimen::state on
  std::vector<Effect> effects;     // the dose itself, then one for each perturbation
  std::vector<Expr> covariates;    // parameters that follow the rows
  std::vector<Expr> first_values;  // the run input of each
  // For each perturbation, the least and the greatest shift in time among the doses that are due.
  std::vector<Expr> shifts;
};

struct Adjoint;  // see adjoint.h

// In a problem that is solved backwards along another's solution: the step of that solution which it is in.
struct ForwardStep {
  std::vector<Expr> times;
  std::vector<Expr> coefficients;
  std::vector<Expr> states;  // as formulas of those and of time
};

// The groups of symbols that keep their values during a step, and may change between two.
enum class Discrete {
  knot,
  coefficients,
  infusions,
  covariates,
  dose_shifts,
  time_modes,
  state_modes,   // in the order of Problem::signs_then_floors
  lyapunov,      // the decay and the offsets
  event_locals,  // each event's captures and then its draws
  forward_times,
  forward_coefficients,
  pieces,    // Delays::piece_symbols
  arrivals,  // Delays::arrivals
  surfaces,  // of each that can hold: whether it does, its level, its offset and its margin
  shifts,
  slopes,
};
inline constexpr size_t discrete_groups = static_cast<size_t>(Discrete::slopes) + 1;

struct Problem {
  std::shared_ptr<symbolic::Graph> graph;
  Expr time;

  // One for each of `settable`, NaN where it is left alone; then the start, the warm-up and the duration.
  std::vector<Expr> run_inputs;
  std::vector<ModelValue> settable;
  std::vector<ModelValue> folded;
  model::Schedule schedule;        // of the given values
  std::vector<Expr> requirements;  // conditions on them

  std::vector<Variable> variables;  // the differential ones first
  size_t differential = 0;
  std::vector<Expr> invariants;      // zero along the solution: constraints that had to be differentiated
  std::vector<Expr> domain_margins;  // not negative along the solution; see domain_edges.h
  std::vector<Expr> noises;
  ForcingSymbols forcing;
  Delays delays;
  bool holds_time = false;  // its formulas have the start in the place of the time
  Regimen regimen;
  Observations observations;

  std::vector<Switch> time_switches;   // linear in time, so that their instants can be computed
  std::vector<Switch> state_switches;  // all others, which are searched for
  // Whether a formula ends at one of the latter, like sqrt(max(x, 0)), and so cannot be held past it.
  bool has_unheld_switches = false;
  std::vector<Surface> surfaces;  // walls first, and those that are only watched last
  std::vector<Event> events;

  std::vector<Perturbation> perturbations;
  Saltation saltation;
  std::shared_ptr<const Adjoint> adjoint;  // in reverse mode, where there are no tangents
  ForwardStep forward_step;
  LyapunovTangents lyapunov;

  std::vector<Expr> states;  // the model's, in its order
  std::vector<SavedValue> final;
  std::vector<SavedValue> series;
  std::vector<Summary> summaries;  // time_in has become an integral, if it needs a switch

  std::vector<Expr> symbols() const;
  std::vector<Expr> moving_symbols() const;  // those and time
  std::vector<Expr> equations() const;
  ExprMap<Expr> rates() const;  // of time and of the differential variables
  size_t index_of(Expr symbol) const;
  std::vector<size_t> indices_of(std::span<const Expr> symbols) const;  // faster for many
  std::vector<Expr> discrete_symbols(Discrete group) const;
  std::vector<Switch> signs_then_floors() const;  // the state switches
  std::vector<std::string> data_files() const;    // of the summaries, each once
  bool may_slide() const { return !surfaces.empty() && !surfaces.back().is_held; }  // unlike this problem
  bool has_constraints() const { return differential < variables.size(); }
  bool has_delayed_events() const {
    return std::ranges::any_of(events, [](const Event& event) { return bool(event.delay); });
  }
  bool has_listed_times() const {
    return std::ranges::any_of(events, [](const Event& event) { return !event.times.empty(); });
  }
  // Whether steps have to land on times that are known beforehand.
  bool has_breakpoints() const {
    return has_delayed_events() || has_listed_times() || delays.tracked > 0 || !time_switches.empty() ||
           forcing.knot || !forcing.dosed.empty() || regimen.is_used;
  }
  // Whether a run can be reinitialised after its start.
  bool has_restarts() const {
    return has_breakpoints() || has_constraints() || !state_switches.empty() || lyapunov.decay;
  }

  // Handles for passes that rewrite expressions: those that steps must not cross a discontinuity of, and all.
  std::vector<Expr*> followed_expressions();
  std::vector<Expr*> all_expressions();
};

std::vector<Expr> values_at(const std::vector<Expr*>& expressions);

using Rewriter = std::function<std::vector<Expr>(std::span<const Expr>)>;
void rewrite_in_place(const std::vector<Expr*>& expressions, const Rewriter& rewriter);

template <class WithValue>
std::vector<Expr> values_of(const std::vector<WithValue>& things) {
  std::vector<Expr> values(things.size());
  std::ranges::transform(things, values.begin(), &WithValue::value);
  return values;
}

// The values when nothing is given and all else is as at the start, or NaN.
std::vector<double> values_by_default(const Problem& problem, std::span<const Expr> roots);
inline double value_by_default(const Problem& problem, Expr e) {
  return values_by_default(problem, {&e, 1})[0];
}

std::string print(const Problem& problem);

}  // namespace odec::derive
