// The syntax tree of a model. The parser builds it, and so do the importers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/support/source.h"

namespace odec::syntax {

// clang-format off
enum class Operator {
  add, subtract, multiply, divide, modulo, power, matrix_multiply, logical_and, logical_or,
  less, less_equal, greater, greater_equal, equal, not_equal,
};
// clang-format on

enum class Kind {
  number,
  text,           // "data.csv"
  name,           //
  index,          // name[operands…]
  call,           // name(operands…)
  library_call,   // the same, but a function of that name in the model does not count
  list,           // [operands…]
  prime,          // a'
  delayed,        // a(time), which is parsed as a call where `a` is a plain name
  negate,         // -a
  logical_not,    // not a
  chain,          // a + b - c: the operators apply from left to right
  comparison,     // a < b <= c: all must hold
  conditional,    // condition, value, condition, value, …, last value
  range,          // first..last
  binding,        // name in first..last
  comprehension,  // the item, then the clauses of its loop
};

// No tree is higher, so code that walks one may recurse.
constexpr int max_height = 400;

struct Expression {
  Kind kind = Kind::number;
  int height = 0;
  Span span;
  std::string name;  // also the content of a text
  double number = 0;
  std::vector<Expression> operands;
  std::vector<Operator> operators;  // between the operands of a chain or a comparison
};

// Bindings, outermost first, and perhaps a condition.
using Loop = std::vector<Expression>;

// These throw SourceError past `max_height`.
Expression make_number(const Span& span, double value);
Expression make_name(const Span& span, std::string name);
Expression make_node(Kind kind, const Span& span, std::vector<Expression> operands, std::string name = {});
Expression make_unary(Kind kind, const Span& span, Expression operand);
// A chain or a comparison, as the operators call for; a lone operand stands for itself.
Expression make_chain(const Span& span, std::vector<Expression> operands, std::vector<Operator> operators);
Expression make_binary(Operator op, Expression left, Expression right);

// Visits `e` and everything in it, each node before its operands.
template <class SomeExpression, class Visit>
void for_each_node(SomeExpression& e, const Visit& visit) {
  visit(e);
  for (auto& operand : e.operands) for_each_node(operand, visit);
}

enum class Role {
  parameter,
  constant,
  state,
  unknown,
  input,
  noise,
  definition,  // target = value
  rate,        // target' = value
  constraint,  // target = value, where the target is any expression
  assignment,  // in an event
  history,     // the target's value before the start
};

// Except in a constraint, the target is a name or an index, whose subscripts may be bindings.
struct Statement {
  Role role;
  Expression target;
  Expression value;
  Loop loop;
  bool is_stratonovich = false;  // of a noise
};

struct Function {
  Expression name;
  std::vector<Expression> parameters;
  Expression body;
};

enum class Trigger { when, when_initially, at, every };

// A name that only the body of one event sees.
struct EventLocal {
  Expression name;
  Expression value;
};

struct Event {
  Span span;
  std::optional<Expression> name;
  Trigger trigger = Trigger::when;
  std::vector<Expression> arguments;  // the condition; the times; the period and perhaps the first time
  Loop loop;
  std::vector<Statement> assignments;
  bool stops = false;
  bool rests = false;
  std::optional<Expression> delay;
  std::optional<Expression> priority;
  bool is_cancellable = false;
  std::vector<EventLocal> captures;
  std::vector<EventLocal> draws;  // each value is a call that names a distribution
};

struct Summary {
  std::optional<Expression> name;
  Expression spec;
};

// dose target { name = value; … }
struct DoseRule {
  Expression target;
  Loop loop;
  std::vector<std::pair<Expression, Expression>> settings;
};

struct File {
  std::shared_ptr<const Source> source;
  std::vector<Expression> uses;  // a module's name, or a text with a path
  std::vector<Statement> statements;
  std::vector<Function> functions;
  std::vector<Event> events;
  std::vector<Summary> summaries;
  std::vector<Statement> observations;  // target ~ value
  std::vector<DoseRule> dose_rules;
  // Defaults for the flags of these names. Only imported files have them.
  std::optional<Expression> start;
  std::optional<Expression> warmup;
  std::optional<Expression> duration;
  std::vector<std::string> warnings;  // for whoever solves the model
};

}  // namespace odec::syntax
