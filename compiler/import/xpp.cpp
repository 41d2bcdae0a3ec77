// XPPAUT's commands and functions in our terms.
#include "compiler/syntax/xpp.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include "compiler/import/formats.h"
#include "compiler/import/xpp_lines.h"
#include "compiler/import/xpp_tables.h"

namespace odec::importers {
namespace {

using syntax::Statement;
using syntax::Trigger;
using syntax::xpp::Form;
using xpp::take_word;

const std::map<std::string, std::string> library_functions{
    {"ln", "log"},      {"log", "log"},   {"log10", "log10"}, {"flr", "floor"},    {"heav", "step"},
    {"sign", "sign"},   {"abs", "abs"},   {"exp", "exp"},     {"sqrt", "sqrt"},    {"min", "min"},
    {"max", "max"},     {"sin", "sin"},   {"cos", "cos"},     {"tan", "tan"},      {"asin", "asin"},
    {"acos", "acos"},   {"atan", "atan"}, {"sinh", "sinh"},   {"cosh", "cosh"},    {"tanh", "tanh"},
    {"atan2", "atan2"}, {"erf", "erf"},   {"erfc", "erfc"},   {"lgamma", "lgamma"}};

const std::map<std::string, std::string_view> refused_functions{{"delay", "delays"},
                                                                {"del_shft", "delays"},
                                                                {"ran", "random numbers"},
                                                                {"normal", "random numbers"},
                                                                {"poisson", "random numbers"},
                                                                {"besselj", "Bessel functions"},
                                                                {"bessely", "Bessel functions"},
                                                                {"besseli", "Bessel functions"}};

// XPPAUT tells commands apart by their first letters.
constexpr std::pair<std::string_view, std::string_view> refused_commands[] = {
    {"ma", "Markov variables"}, {"sp", "`special` networks"},          {"vo", "Volterra equations"},
    {"ve", "vectors"},          {"ex", "calls to compiled libraries"}, {"gr", "groups"}};

const std::string shift_array = "shift.names";

Expression position_of(const Expression& name) { return make_name(name.span, name.name + ".position"); }

// NAME=VALUE, or a bare name.
struct Setting {
  Span name;
  Span value;
};

std::vector<Setting> settings_in(Span rest) {
  std::vector<Setting> settings;
  for (Span word = take_word(rest); !word.text().empty(); word = take_word(rest)) {
    Span ahead = rest;
    if (word.text().find('=') == std::string::npos && take_word(ahead).text().starts_with('='))
      word = word.through(take_word(rest));
    if (word.text().ends_with('=') && !trimmed(rest.text()).starts_with(','))
      word = word.through(take_word(rest));
    const auto name_size =
        static_cast<std::uint32_t>(trimmed(word.text().substr(0, word.text().find('='))).size());
    const auto value_begin =
        static_cast<std::uint32_t>(std::min(word.text().find('='), word.text().size() - 1) + 1);
    settings.push_back({{word.source, word.begin, word.begin + name_size},
                        {word.source, word.begin + value_begin, word.end}});
  }
  return settings;
}

Expression name_at(const Span& span) {
  if (span.text().empty()) fail(span, "expected a name");
  return make_name(span, std::string(span.text()));
}

Expression number_at(const Span& span) {
  std::string_view text = trimmed(span.text());
  if (text.ends_with(';')) text.remove_suffix(1);
  const std::optional<double> value = text.empty() ? 0 : parse_number(text);
  if (!value)
    fail(span,
         fmt::format("expected a plain number; XPPAUT would read this as {}",
                     std::strtod(std::string(text).c_str(), nullptr)),
         "write that number, or give a formula as `!name=…` or `name(0)=…`");
  return make_number(span, *value);
}

// XPPAUT's mod(x, y) is C's fmod(x, y), plus y if that is negative. For y > 0 that is x % y.
syntax::Function mod_function(const Span& span) {
  const Expression x = make_name(span, "x"), y = make_name(span, "y"), zero = make_number(span, 0);
  const Expression rest = make_binary(Operator::modulo, x, call(span, "abs", {y}));
  const Expression is_lower = make_binary(Operator::logical_and, make_binary(Operator::less, y, zero),
                                          make_binary(Operator::less, x * rest, zero));
  return {make_name(span, "mod"), {x, y}, make_node(Kind::conditional, span, {is_lower, rest + y + y, rest})};
}

void rename(Expression& e, const std::map<std::string, std::string>& names) {
  for_each_node(e, [&](Expression& node) {
    if (node.kind == Kind::name && names.contains(node.name)) node.name = names.at(node.name);
  });
}

// With chains as long as they can be, as XPPAUT's parser makes them.
Expression rechained(Expression e) {
  for (Expression& operand : e.operands) operand = rechained(std::move(operand));
  if (e.kind != Kind::chain) return e;
  Expression result = std::move(e.operands.front());
  for (size_t i = 0; i < e.operators.size(); ++i)
    result = make_binary(e.operators[i], std::move(result), std::move(e.operands[i + 1]));
  return result;
}

void require_one_reading(const Span& line, const Expression& in_xpp) {
  const std::string_view text = line.text().substr(line.text().find('=') + 1);
  Expression in_ours;
  try {
    in_ours = syntax::parse_expression(syntax::decode({"", std::string(text)}));
  } catch (const SourceError&) {
    return;
  }
  if (compare_formulas(rechained(in_ours), in_xpp) != 0)
    fail(line, "this file could be XPPAUT's or in odec's language, which group this formula differently",
         "for XPPAUT, end the file with `done`; for odec, write `state x = …` and `x' = …`");
}

class Importer {
 public:
  syntax::File read(const syntax::SourcePtr& source) {
    file_.source = source;
    could_be_ours_ = xpp::resemblance(source) == xpp::Resemblance::in_notation;
    const std::vector<Span> lines = xpp::read_lines(source);
    if (!lines.empty() && parse_number(lines.front().text()))
      refuse(lines.front(), "XPPAUT files in the old style, which start with the number of equations,");
    for (const Span& line : lines) diagnostics_.attempt([&] { read_line(line); });
    diagnostics_.throw_if_any();
    if (!shifted_.empty()) add_shift_array();
    declare_states();
    freeze_derived();
    for (size_t i = 0; i < flags_.size(); ++i) add_event(std::move(flags_[i]), i + 1);
    for (const Expression& angle : folded_) add_folding(angle);
    for (Statement& statement : file_.statements)
      if (statement.role == Role::parameter && counts_.contains(statement.target.name))
        statement.role = Role::constant;
    interpret_noises();
    add_auxiliaries();
    diagnostics_.throw_if_any();
    return std::move(file_);
  }

 private:
  void add(Role role, Expression target, Expression value) {
    file_.statements.push_back({role, std::move(target), std::move(value)});
  }

  void read_line(const Span& line) {
    const std::string_view text = line.text(), command = xpp::command_of(text);
    if (text.find("int{") != std::string::npos || text.find("int[") != std::string::npos)
      refuse(line, "Volterra equations");
    if (command.empty()) return read_equation(line);
    const Span rest{line.source, static_cast<std::uint32_t>(command.size()), line.end};
    for (const auto& [prefix, features] : refused_commands)
      if (command.starts_with(prefix)) refuse(line, features);
    if (command.starts_with("au")) return auxiliaries_.push_back(named_formula(Role::definition, rest));
    if (command.starts_with("so")) return file_.statements.push_back(named_formula(Role::unknown, rest));
    if (command.starts_with("ta")) return read_table(rest);
    if (command.starts_with('g')) return read_flag(rest);
    // Named sets, boundary conditions, and the choice of output do not bear on the solution.
    if (command.starts_with("se") || command.starts_with('b') || command.starts_with('o')) return;
    if (std::string_view("@pniw").find(command.front()) == std::string::npos) {
      // XPPAUT passes over lines of prose.
      if (text.find('=') == std::string::npos) return;
      fail(line, fmt::format("XPPAUT has no command `{}`", command));
    }
    for (const Setting& setting : settings_in(rest)) read_setting(command.front(), setting);
  }

  void read_setting(char command, const Setting& setting) {
    if (command == '@') return read_option(setting);
    const Expression name = name_at(setting.name);
    if (command == 'i')
      initial_values_[name.name] = {Role::state, name, number_at(setting.value)};
    else
      add(command == 'w' ? Role::noise : Role::parameter, name, number_at(setting.value));
  }

  void read_option(const Setting& option) {
    const std::string_view name = option.name.text(), value = trimmed(option.value.text());
    if (name == "total") file_.duration = call(option.value, "abs", {number_at(option.value)});
    if (name == "t0") file_.start = number_at(option.value);
    if (name == "fold") folded_.push_back(make_name(option.value, std::string(value)));
    if (name == "tor_per") fold_period_ = number_at(option.value).number;
    if (name.starts_with("meth")) method_ = option.value;
    if (name.starts_with("meth") && value.starts_with('d')) refuse(option.value, "difference equations");
    if (name == "dt" && value.starts_with('-')) refuse(option.value, "runs backwards in time");
  }

  Statement named_formula(Role role, const Span& text) {
    const size_t equals = text.text().find('=');
    Span left = text;
    if (equals != std::string::npos) left.end = text.begin + equals;
    const Expression name = name_at(take_word(left));
    if (equals == std::string::npos && role == Role::unknown) return {role, name, make_number(text, 0)};
    return {
        role, name,
        translated(syntax::xpp::parse_formula({text.source, std::min(left.end + 1, text.end), text.end}))};
  }

  void read_equation(const Span& line) {
    if (line.text().substr(0, line.text().find('=')).find("(t+1)") != std::string::npos)
      refuse(line, "difference equations");
    auto [form, names, written] = syntax::xpp::parse_equation(line);
    if (could_be_ours_) require_one_reading(line, written);
    Expression value = translated(std::move(written));
    switch (form) {
      case Form::derived: derived_.push_back({Role::definition, names.front(), value}); [[fallthrough]];
      case Form::fixed: return add(Role::definition, names.front(), std::move(value));
      case Form::rate: return add(Role::rate, names.front(), std::move(value));
      case Form::constraint: return add(Role::constraint, make_number(line, 0), std::move(value));
      case Form::initial:
        initial_values_[names.front().name] = {Role::state, names.front(), std::move(value)};
        return;
      case Form::function: break;
    }
    std::map<std::string, std::string> by_position;
    for (size_t i = 1; i < names.size(); ++i) by_position[fmt::format("arg{}", i)] = names[i].name;
    for (const Expression& name : names) by_position.erase(name.name);
    rename(value, by_position);
    file_.functions.push_back({names.front(), {names.begin() + 1, names.end()}, std::move(value)});
  }

  // table NAME % POINTS FIRST LAST FORMULA, or table NAME PATH.
  void read_table(Span rest) {
    const Expression name = name_at(take_word(rest));
    const Span path = rest, kind = take_word(rest);
    if (kind.text() == "@") refuse(kind, "tables in two dimensions");
    if (kind.text() != "%")
      return xpp::add_file_table(file_, name, xpp::read_mentioned_file(path, file_.source));
    const xpp::Grid grid{number_at(take_word(rest)).number, number_at(take_word(rest)).number,
                         number_at(take_word(rest)).number};
    xpp::add_formula_table(file_, name, grid, translated(syntax::xpp::parse_formula(rest)));
  }

  void read_flag(Span rest) {
    const Expression sign = number_at(take_word(rest));
    auto [written, assignments] = syntax::xpp::parse_flag(rest);
    const Expression condition = translated(std::move(written)), zero = make_number(sign.span, 0);
    for (Statement& assignment : assignments) assignment.value = translated(std::move(assignment.value));
    const Operator test = sign.number > 0   ? Operator::greater_equal
                          : sign.number < 0 ? Operator::less_equal
                                            : Operator::equal;
    syntax::Event event{.span = condition.span,
                        .arguments = {make_binary(test, condition, zero)},
                        .assignments = std::move(assignments)};
    // `global 0 t {…}` is the way to work out initial values.
    if (sign.number == 0 && condition.kind == Kind::name && condition.name == "t") {
      event.trigger = Trigger::at;
      event.arguments = {zero};
    } else if (sign.number == 0) {
      event.trigger = Trigger::when_initially;
    }
    flags_.push_back(std::move(event));
  }

  Expression translated(Expression e) {
    for (Expression& operand : e.operands) operand = translated(std::move(operand));
    if (e.kind != Kind::call) return e;
    std::vector<Expression>& operands = e.operands;
    if (refused_functions.contains(e.name)) refuse(e.span, refused_functions.at(e.name));
    if (library_functions.contains(e.name))
      return call(e.span, library_functions.at(e.name), std::move(operands));
    if (e.name == "mod" && !std::exchange(has_mod_, true)) file_.functions.push_back(mod_function(e.span));
    if (e.name == "shift" && operands.size() == 2 && operands[0].kind == Kind::name) {
      shifted_.emplace(operands[0].name, operands[0].span);
      return make_node(Kind::index, e.span, {position_of(operands[0]) + count(operands[1])}, shift_array);
    }
    if (e.name != "sum" || operands.size() != 3) return e;
    const Expression index = make_node(Kind::binding, e.span, {count(operands[0]), count(operands[1])}, "i'");
    return call(e.span, "sum", {make_node(Kind::comprehension, e.span, {operands[2], index})});
  }

  // The bounds of a sum and the distance of a shift decide the model's structure, so their parameters are
  // fixed.
  Expression count(const Expression& e) {
    collect_names(e, counts_);
    return call(e.span, "trunc", {e});
  }

  // shift(x, k) is the k-th name after x, in an array of the states, then the fixed variables, then the
  // parameters.
  void add_shift_array() {
    std::vector<Expression> names;
    for (const Role role : {Role::rate, Role::definition, Role::parameter})
      for (const Statement& statement : file_.statements)
        if (statement.role == role) names.push_back(statement.target);
    for (size_t i = 0; i < names.size(); ++i) {
      const Span& span = names[i].span;
      add(Role::definition, make_node(Kind::index, span, {make_number(span, i)}, shift_array), names[i]);
      if (shifted_.erase(names[i].name) > 0) add(Role::constant, position_of(names[i]), make_number(span, i));
    }
    for (const auto& [name, span] : shifted_)
      diagnostics_.add({span, fmt::format("`{}` is not defined", name)});
  }

  void declare_states() {
    std::set<std::string> assigned;
    for (const syntax::Event& flag : flags_)
      for (const Statement& assignment : flag.assignments) assigned.insert(assignment.target.name);
    std::vector<Statement> states;
    for (Statement& statement : file_.statements) {
      const Expression& name = statement.target;
      if (statement.role == Role::parameter && assigned.contains(name.name)) statement.role = Role::state;
      if (statement.role != Role::rate) continue;
      states_.insert(name.name);
      const auto given = initial_values_.extract(name.name);
      states.push_back({Role::state, name, given ? given.mapped().value : make_number(name.span, 0)});
    }
    file_.statements.insert(file_.statements.begin(), states.begin(), states.end());
    for (const auto& [name, stray] : initial_values_)
      diagnostics_.add(
          {stray.target.span, fmt::format("`{}` has an initial value but no differential equation", name)});
  }

  // A derived parameter is worked out at the start, and again only by a flag that assigns a parameter. One
  // whose formula changes in between becomes a state that holds the value.
  void freeze_derived() {
    std::vector<std::string> roots(states_.begin(), states_.end());
    roots.emplace_back("t");
    for (const Statement& statement : file_.statements)
      if (statement.role == Role::unknown) roots.push_back(statement.target.name);
    const std::set<std::string> moving = dependents(file_, std::move(roots));
    for (const Statement& derived : derived_)
      if (moving.contains(derived.target.name)) frozen_.insert(derived.target.name);
    std::vector<Statement> rates;
    for (Statement& statement : file_.statements)
      if (statement.role == Role::definition && frozen_.contains(statement.target.name)) {
        statement.role = Role::state;
        rates.push_back({Role::rate, statement.target, make_number(statement.target.span, 0)});
      }
    file_.statements.insert(file_.statements.end(), rates.begin(), rates.end());
  }

  // Works out the derived parameters again, in their order, from the values that the event leaves.
  void refresh_derived(syntax::Event& event) {
    std::map<std::string, std::string> new_values;
    const auto name_new_value = [&](const Statement& statement) {
      const Expression named =
          make_name(statement.target.span, event.name->name + "." + statement.target.name);
      add(Role::definition, named, statement.value);
      new_values[statement.target.name] = named.name;
      return named;
    };
    for (const Statement& assignment : event.assignments) name_new_value(assignment);
    for (Statement derived : derived_) {
      rename(derived.value, new_values);
      const Expression value = name_new_value(derived);
      if (frozen_.contains(derived.target.name))
        event.assignments.push_back({Role::assignment, derived.target, value});
    }
  }

  // In XPPAUT a formula sees the states that the flag has already assigned, whereas ours all see the old
  // ones.
  void add_event(syntax::Event event, size_t number) {
    event.name = make_name(event.span, fmt::format("global{}", number));
    std::vector<Statement> written = std::exchange(event.assignments, {});
    std::map<std::string, std::string> new_values;
    for (size_t i = 0; i < written.size(); ++i) {
      Expression &target = written[i].target, &value = written[i].value;
      if (target.name == "out_put" || target.name == "no_interp") continue;
      if (target.name == "arret") {
        if (value.kind != Kind::number) refuse(value.span, "formulas for `arret`");
        event.stops = value.number > 0;
        continue;
      }
      rename(value, new_values);
      if (states_.contains(target.name) && i + 1 < written.size()) {
        const Expression named =
            make_name(target.span, new_values[target.name] = fmt::format("global{}.{}", number, i + 1));
        add(Role::definition, named, std::exchange(value, named));
      }
      std::erase_if(event.assignments,
                    [&](const Statement& earlier) { return earlier.target.name == target.name; });
      event.assignments.push_back(written[i]);
    }
    const auto sets_parameter = [&](const Statement& a) { return !states_.contains(a.target.name); };
    if (!frozen_.empty() && std::ranges::any_of(event.assignments, sets_parameter)) refresh_derived(event);
    file_.events.push_back(std::move(event));
  }

  void add_folding(const Expression& angle) {
    const Expression period = make_number(angle.span, fold_period_);
    const auto add_wrap = [&](Expression condition, Expression value) {
      file_.events.push_back({.span = angle.span,
                              .trigger = Trigger::when_initially,
                              .arguments = {std::move(condition)},
                              .assignments = {{Role::assignment, angle, std::move(value)}}});
    };
    add_wrap(make_binary(Operator::greater, angle, period), angle - period);
    add_wrap(make_binary(Operator::less, angle, make_number(angle.span, 0)), angle + period);
  }

  // XPPAUT holds a `wiener` during each step. Euler's method then converges to Itô's solution, the methods of
  // higher order to Stratonovich's, and backward Euler to neither.
  void interpret_noises() {
    const std::string_view method = method_.source ? trimmed(method_.text()) : "";
    for (Statement& statement : file_.statements) {
      if (statement.role != Role::noise) continue;
      if (method.starts_with('b'))
        refuse(method_, "noises under backward Euler",
               "choose `euler` for Itô's sense or `rk4` for Stratonovich's; for additive noise they agree");
      statement.is_stratonovich = !method.starts_with('e');
      statement.value.number = 0;
    }
  }

  // Formulas cannot see an `aux`, so it may share its name with something else.
  void add_auxiliaries() {
    std::set<std::string> taken{"t"};
    for (const Statement& statement : file_.statements) taken.insert(statement.target.name);
    for (Statement& auxiliary : auxiliaries_) {
      if (auxiliary.value.kind == Kind::name && auxiliary.value.name == auxiliary.target.name) continue;
      while (!taken.insert(auxiliary.target.name).second) auxiliary.target.name += ".aux";
      file_.statements.push_back(std::move(auxiliary));
    }
  }

  syntax::File file_;
  Diagnostics diagnostics_;
  std::map<std::string, Statement> initial_values_;
  std::vector<Statement> auxiliaries_;
  std::vector<Statement> derived_;
  std::set<std::string> frozen_;  // the derived parameters that are states
  bool has_mod_ = false;
  bool could_be_ours_ = false;
  Span method_;  // empty for the default, Runge-Kutta
  std::vector<syntax::Event> flags_;
  std::map<std::string, Span> shifted_;
  std::vector<Expression> folded_;
  double fold_period_ = 2 * std::numbers::pi;
  std::set<std::string> states_;
  std::set<std::string> counts_;
};

}  // namespace

syntax::File read_xpp(const syntax::SourcePtr& source) { return Importer().read(source); }

}  // namespace odec::importers
