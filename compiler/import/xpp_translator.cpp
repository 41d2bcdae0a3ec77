#include "compiler/import/xpp_translator.h"

#include <fmt/format.h>

#include <utility>

namespace odec::importers::xpp {
namespace {

const std::map<std::string, std::string> library_functions{
    {"ln", "log"},      {"log", "log"},   {"log10", "log10"}, {"flr", "floor"},    {"heav", "step"},
    {"sign", "sign"},   {"abs", "abs"},   {"exp", "exp"},     {"sqrt", "sqrt"},    {"min", "min"},
    {"max", "max"},     {"sin", "sin"},   {"cos", "cos"},     {"tan", "tan"},      {"asin", "asin"},
    {"acos", "acos"},   {"atan", "atan"}, {"sinh", "sinh"},   {"cosh", "cosh"},    {"tanh", "tanh"},
    {"atan2", "atan2"}, {"erf", "erf"},   {"erfc", "erfc"},   {"lgamma", "lgamma"}};

const std::map<std::string, std::string_view> refused_functions{
    {"poisson", "random numbers from Poisson's distribution"},
    {"besselj", "Bessel functions"},
    {"bessely", "Bessel functions"},
    {"besseli", "Bessel functions"}};

const std::string shift_array = "shift.names";

Expression position_of(const Expression& name) { return make_name(name.span, name.name + ".position"); }

// XPPAUT's mod(x, y) is C's fmod(x, y), plus y if that is negative. For y > 0 that is x % y.
syntax::Function mod_function(const Span& span) {
  const Expression x = make_name(span, "x"), y = make_name(span, "y"), zero = make_number(span, 0);
  const Expression rest = make_binary(Operator::modulo, x, call(span, "abs", {y}));
  const Expression is_lower = make_binary(Operator::logical_and, make_binary(Operator::less, y, zero),
                                          make_binary(Operator::less, x * rest, zero));
  return {make_name(span, "mod"), {x, y}, make_node(Kind::conditional, span, {is_lower, rest + y + y, rest})};
}

}  // namespace

Expression Translator::translated(Expression e) {
  for (Expression& operand : e.operands) operand = translated(std::move(operand));
  if (e.kind != Kind::call) return e;
  std::vector<Expression>& operands = e.operands;
  if (refused_functions.contains(e.name)) refuse(e.span, refused_functions.at(e.name));
  if (library_functions.contains(e.name))
    return call(e.span, library_functions.at(e.name), std::move(operands));
  if (e.name == "mod" && !std::exchange(has_mod_, true)) file_.functions.push_back(mod_function(e.span));
  if (e.name == "shift" && operands.size() == 2 && operands[0].kind == Kind::name)
    return shifted(operands[0], count(operands[1]));
  if (e.name == "delay" && operands.size() == 2) return make_delayed(operands[0], operands[1]);
  if (e.name == "del_shft" && operands.size() == 3 && operands[0].kind == Kind::name)
    return make_delayed(shifted(operands[0], count(operands[1])), operands[2]);
  if (e.name != "sum" || operands.size() != 3) return e;
  const Expression index = make_node(Kind::binding, e.span, {count(operands[0]), count(operands[1])}, "i'");
  return call(e.span, "sum", {make_node(Kind::comprehension, e.span, {operands[2], index})});
}

Expression Translator::count(const Expression& e) { return call(e.span, "trunc", {counts_.emplace_back(e)}); }

void Translator::fix_counts(std::span<const Expression> more) {
  counts_.append_range(more);
  const std::set<std::string> fixed = names_behind(file_, counts_);
  for (syntax::Statement& statement : file_.statements)
    if (statement.role == Role::parameter && fixed.contains(statement.target.name))
      statement.role = Role::constant;
}

Expression Translator::shifted(const Expression& first, const Expression& distance) {
  shifted_.emplace(first.name, first.span);
  return make_node(Kind::index, first.span, {position_of(first) + distance}, shift_array);
}

// shift(x, k) is the k-th name after x, in an array of the states, then the fixed variables, then the
// parameters.
void Translator::add_shift_array(Diagnostics& diagnostics) {
  if (shifted_.empty()) return;
  std::vector<Expression> names;
  for (const Role role : {Role::rate, Role::definition, Role::parameter})
    for (const syntax::Statement& statement : file_.statements)
      if (statement.role == role) names.push_back(statement.target);
  for (size_t i = 0; i < names.size(); ++i) {
    const Span& span = names[i].span;
    file_.statements.push_back(
        {Role::definition, make_node(Kind::index, span, {make_number(span, i)}, shift_array), names[i]});
    if (shifted_.erase(names[i].name) > 0)
      file_.statements.push_back({Role::constant, position_of(names[i]), make_number(span, i)});
  }
  for (const auto& [name, span] : shifted_) diagnostics.add({span, fmt::format("`{}` is not defined", name)});
}

}  // namespace odec::importers::xpp
