// A checked model: names are resolved, arrays and functions are expanded, and everything is a scalar
// expression over the symbols of time, parameters, states, inputs and noises.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/support/source.h"
#include "compiler/symbolic/expr.h"

namespace odec::model {

using symbolic::Expr;

// The array that a named scalar is an element of. It has no name where there is none.
struct ParentArray {
  std::string name;
  std::vector<std::int64_t> shape;  // empty where the element was picked out by its index
};

struct Parameter {
  std::string name;
  Span span;
  Expr symbol;
  Expr value;  // the default, over the symbols of other parameters
  ParentArray array;
};

struct State {
  std::string name;
  Span span;
  Expr symbol;
  // Over parameters, time and other states' symbols, which stand for their initial values; there is no cycle.
  Expr initial;
  // From `x' = …`; the constant 0 where only events assign the state; null where constraints determine it.
  Expr rate;
  bool is_unknown = false;  // declared `unknown`: `initial` is only a guess
  ParentArray array;
};

// 0 = residual. It is linear in Op::rate of the states whose `rate` is null.
struct Constraint {
  Span span;
  Expr residual;
};

struct Input {
  std::string name;
  Span span;
  Expr symbol;
  Expr fallback;  // its value where no table supplies it, over parameters
};

struct Noise {
  std::string name;
  Span span;
  Expr symbol;
  bool is_stratonovich = false;  // rather than Itô's
};

// What a state or an input was before the start, over parameters and time.
struct History {
  Expr symbol;
  Span span;
  Expr value;
};

struct NamedExpr {
  std::string name;
  Expr value;
  ParentArray array;
};

struct Assignment {
  size_t state;
  Expr value;
};

// A symbol for the value that an expression has as an event is triggered.
struct Capture {
  Expr symbol;
  Expr value;
};

// Exactly one of `condition`, `times` and `period` is given.
struct Event {
  std::string name;                 // empty where it has none
  std::vector<std::int64_t> index;  // the turn of the loop that declares it, as in its name
  Span span;
  Expr condition;           // when
  bool initially = false;   // when initially
  std::vector<Expr> times;  // at; over parameters
  Expr period;              // every; over parameters
  Expr from;                // every … from; null for the start of the run
  std::vector<Assignment> assignments;
  bool stops = false;
  bool rests =
      false;      // its condition is a wall, on which the solution stays once its rebounds have died down
  Expr delay;     // from the trigger to the firing, or null
  Expr priority;  // or null
  bool is_cancellable = false;  // it does not fire if its condition turns false first
  // The assignments may use these symbols too. Each firing has new draws, which are uniform in (0, 1).
  std::vector<Capture> captures;
  std::vector<Expr> draws;
};

// clang-format off
enum class SummaryKind {
  mean, std, rms, integral, min, max, time_of_min, time_of_max, peaks, troughs, periodicity,
  count, first, last, period, time_in, apd, distance, lyapunov, loglik, combination,
};
// clang-format on

struct Summary {
  std::string name;
  Span span;
  SummaryKind kind;
  Expr subject;                 // the expression or condition; null for lyapunov, and where `event` is given
  std::optional<size_t> event;  // count(spike) and its like
  double amount = 0;            // n of peaks and troughs; f of apd; k of lyapunov
  std::string data_file;        // of distance, as a path that can be opened
  ParentArray array;
  Expr formula;               // of a combination: over parameters and the symbols of other summaries
  std::vector<Expr> symbols;  // one for each of its values, if a combination uses it
  bool is_hidden = false;     // it is there only for combinations

  bool has_several_values() const { return amount > 0 && kind != SummaryKind::apd; }
};

// Its name, or for several values such names as `NAME.time[1]`.
std::vector<std::string> value_names(const Summary& summary);

enum class Distribution { normal, lognormal, laplace, poisson, negative_binomial };

// observe name ~ distribution(arguments)
struct Observation {
  std::string name;  // of its column of data
  Span span;
  Distribution distribution;
  std::vector<Expr> arguments;
};

// What a job does at the rows of a table of observations. Predictions come with the likelihood.
enum class Observing { none, likelihood, predictions };

// What becomes of each dose that a table gives to a state. All are over parameters, or null.
struct DoseRule {
  size_t state;
  Span span;
  Expr lag;
  Expr fraction;
  // At most one of these. It makes an infusion of a dose that has neither of its own.
  Expr rate;
  Expr duration;
};

// When a run starts, how long it lasts and when it records, over parameters. Each is null where it is left to
// run time.
struct Schedule {
  Expr start;
  Expr warmup;
  Expr duration;
  Expr save_every;
  Expr summary_every;
  Expr sample_every;
  bool is_backward = false;  // see derive/backward.h

  bool has_intervals() const { return save_every || summary_every || sample_every; }
};

// What a parameter, an input or a state is held at during the warm-up; over parameters.
struct WarmupValue {
  Expr symbol;
  Expr value;
};

struct Model {
  std::string name;
  std::vector<std::shared_ptr<const Source>> files;  // the model's own first, then those it uses
  std::shared_ptr<symbolic::Graph> graph;
  Expr time;

  std::vector<Parameter> parameters;
  std::vector<State> states;
  std::vector<Constraint> constraints;
  std::vector<Input> inputs;
  std::vector<Noise> noises;
  std::vector<History> histories;
  std::vector<Event> events;
  std::vector<Observation> observations;
  std::vector<DoseRule> dose_rules;
  // The constants and named expressions. They are already in place wherever they are used.
  std::vector<NamedExpr> definitions;

  std::vector<std::pair<std::string, double>> constants;  // those that are single numbers

  // What a job records. Op::rate may stand around any expression here.
  std::vector<NamedExpr> saved;
  std::vector<Summary> summaries;
  Schedule schedule;

  std::vector<std::string> warnings;  // about what an imported file means
  std::vector<WarmupValue> warmup_values;
  Observing observing = Observing::none;
};

}  // namespace odec::model
