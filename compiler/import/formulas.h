// What all importers need in order to write a syntax tree.
#pragma once

#include <compare>
#include <map>
#include <set>

#include "compiler/support/diagnostics.h"
#include "compiler/support/text.h"
#include "compiler/syntax/tree.h"

namespace odec::syntax {

inline Expression operator+(Expression a, Expression b) {
  return make_binary(Operator::add, std::move(a), std::move(b));
}
inline Expression operator-(Expression a, Expression b) {
  return make_binary(Operator::subtract, std::move(a), std::move(b));
}
inline Expression operator*(Expression a, Expression b) {
  return make_binary(Operator::multiply, std::move(a), std::move(b));
}
inline Expression operator/(Expression a, Expression b) {
  return make_binary(Operator::divide, std::move(a), std::move(b));
}

}  // namespace odec::syntax

namespace odec::importers {

using syntax::Expression;
using syntax::Kind;
using syntax::make_binary;
using syntax::make_name;
using syntax::make_node;
using syntax::make_number;
using syntax::make_unary;
using syntax::Operator;
using syntax::Role;

// Of a function that is built in, or in the standard library.
inline Expression call(const Span& span, std::string function, std::vector<Expression> operands) {
  return make_node(Kind::library_call, span, std::move(operands), std::move(function));
}

inline Expression make_conditional(Expression condition, Expression then, Expression otherwise) {
  const Span span = condition.span;
  return make_node(Kind::conditional, span, {std::move(condition), std::move(then), std::move(otherwise)});
}

// The value that `subject` had at t - `delay`.
inline Expression make_delayed(Expression subject, const Expression& delay) {
  const Span span = subject.span;
  return make_node(Kind::delayed, span, {std::move(subject), make_name(span, "t") - delay});
}

// By what they say, wherever they stand.
std::strong_ordering compare_formulas(const Expression& a, const Expression& b);

// Adds the names of the values that `e` uses.
void collect_names(const Expression& e, std::set<std::string>& names);

using Replacements = std::map<std::string, Expression>;
void replace_names(Expression& e, const Replacements& replacements);

// Throws the SourceError that says so. `features` is a plural, such as "delays".
[[noreturn]] void refuse(const Span& span, std::string_view features, std::string help = {});

// The `roots`, and the names of the parameters, named expressions and functions that use any of them, however
// indirectly.
std::set<std::string> dependents(const syntax::File& file, std::vector<std::string> roots);

// The names of the values that `formulas` use, also through named expressions and functions.
std::set<std::string> names_behind(const syntax::File& file, const std::vector<Expression>& formulas);

bool has_delays(const syntax::File& file);

// Makes a state that never changes of each parameter whose value needs a state or time, and so is known only
// when a run starts.
void freeze_start_values(syntax::File& file);

// Gives each state whose initial value depends on time the history that the same formula has before the
// start.
void extend_initial_values_backwards(syntax::File& file);

}  // namespace odec::importers
