// XPPAUT's commands in our terms.
#include "compiler/syntax/xpp.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/import/formats.h"
#include "compiler/import/xpp_flags.h"
#include "compiler/import/xpp_lines.h"
#include "compiler/import/xpp_networks.h"
#include "compiler/import/xpp_tables.h"
#include "compiler/import/xpp_translator.h"

namespace odec::importers {
namespace {

using syntax::Statement;
using syntax::Trigger;
using syntax::xpp::Form;
using xpp::name_at;
using xpp::Setting;
using xpp::take_word;

// XPPAUT tells commands apart by their first letters.
constexpr std::pair<std::string_view, std::string_view> refused_commands[] = {
    {"ma", "Markov variables"},
    {"vo", "Volterra equations"},
    {"ve", "vectors"},
    {"ex", "calls to compiled libraries"},
    {"gr", "groups"}};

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
  if (std::is_neq(compare_formulas(rechained(in_ours), in_xpp)))
    fail(line, "this file could be XPPAUT's or in odec's language, which group this formula differently",
         "for XPPAUT, end the file with `done`; for odec, write `state x = …` and `x' = …`");
}

class XppImporter {
 public:
  syntax::File read(const syntax::SourcePtr& source) {
    file_.source = source;
    could_be_ours_ = xpp::resemblance(source) == xpp::Resemblance::in_notation;
    read_lines(xpp::read_lines(source));
    const std::vector<xpp::Network> networks = make_networks();
    diagnostics_.throw_if_any();
    translator_.add_shift_array(diagnostics_);
    std::vector<Expression> structure;
    for (const xpp::Network& network : networks) {
      file_.statements.push_back(network.outputs);
      file_.functions.push_back(network.lookup);
      structure.append_range(network.structure);
    }
    declare_states();
    xpp::add_flags(file_, std::move(flags_), states_, derived_);
    for (const Expression& angle : options_.folded) add_folding(angle);
    translator_.fix_counts(structure);
    interpret_noises();
    add_auxiliaries();
    if (has_delays(file_)) add_histories();
    diagnostics_.throw_if_any();
    draw_at_each_step(file_, options_);
    options_.schedule(file_);
    return std::move(file_);
  }

 private:
  void add(Role role, Expression target, Expression value) {
    file_.statements.push_back({role, std::move(target), std::move(value)});
  }

  Expression number_at(const Span& span) { return xpp::number_at(span, file_); }

  // The options come first, since one of them seeds the random numbers of the other lines.
  void read_lines(const std::vector<Span>& lines) {
    if (!lines.empty() && parse_number(lines.front().text()))
      refuse(lines.front(), "XPPAUT files in the old style, which start with the number of equations,");
    for (const Span& line : lines)
      if (line.text().starts_with('@')) diagnostics_.attempt([&] { read_line(line); });
    random_ = xpp::LoadTimeRandom(options_.seed);
    for (size_t i = 0; i < lines.size(); ++i) {
      const auto shares_origin = [&](size_t other) {
        return other < lines.size() && lines[other].source->first_line == lines[i].source->first_line &&
               lines[other].source->name == lines[i].source->name;
      };
      is_in_array_ = shares_origin(i - 1) || shares_origin(i + 1);
      if (!lines[i].text().starts_with('@')) diagnostics_.attempt([&] { read_line(lines[i]); });
    }
  }

  void read_line(const Span& line) {
    const std::string_view text = line.text(), command = xpp::command_of(text);
    if (text.contains("int{") || text.contains("int[")) refuse(line, "Volterra equations");
    if (command.empty()) return read_equation(line);
    const Span rest{line.source, static_cast<std::uint32_t>(command.size()), line.end};
    for (const auto& [prefix, features] : refused_commands)
      if (command.starts_with(prefix)) refuse(line, features);
    if (command.starts_with("au")) return auxiliaries_.push_back(named_formula(Role::definition, rest));
    if (command.starts_with("so")) {
      const Statement guess = named_formula(Role::unknown, rest);
      return add(guess.role, guess.target, random_.fixed(guess.value));
    }
    if (command.starts_with("sp")) return read_network(rest);
    if (command.starts_with("ta")) return read_table(rest);
    if (command.starts_with('g')) return read_flag(rest);
    // Named sets, boundary conditions, and the choice of output do not bear on the solution.
    if (command.starts_with("se") || command.starts_with('b') || command.starts_with('o')) return;
    if (!std::string_view("@pniw").contains(command.front())) {
      // XPPAUT passes over lines of prose.
      if (!text.contains('=')) return;
      fail(line, fmt::format("XPPAUT has no command `{}`", command));
    }
    for (const Setting& setting : xpp::settings_in(rest)) read_setting(command.front(), setting);
  }

  void read_setting(char command, const Setting& setting) {
    if (command == '@') return options_.read(setting, file_);
    const Expression name = name_at(setting.name);
    if (command == 'i')
      initial_values_[name.name] = {Role::state, name, number_at(setting.value)};
    else
      add(command == 'w' ? Role::noise : Role::parameter, name, number_at(setting.value));
  }

  Statement named_formula(Role role, const Span& text) {
    const size_t equals = text.text().find('=');
    Span left = text;
    if (equals != std::string::npos) left.end = text.begin + equals;
    const Expression name = name_at(take_word(left));
    if (equals == std::string::npos && role == Role::unknown) return {role, name, make_number(text, 0)};
    return {role, name,
            translator_.translated(
                syntax::xpp::parse_formula({text.source, std::min(left.end + 1, text.end), text.end}))};
  }

  void read_equation(const Span& line) {
    if (line.text().substr(0, line.text().find('=')).contains("(t+1)")) refuse(line, "difference equations");
    auto [form, names, written] = syntax::xpp::parse_equation(line);
    if (could_be_ours_) require_one_reading(line, written);
    Expression value = translator_.translated(std::move(written));
    if (form == Form::derived || form == Form::initial) value = random_.fixed(std::move(value));
    switch (form) {
      case Form::derived: derived_.push_back({Role::definition, names.front(), value}); [[fallthrough]];
      case Form::fixed: return add(Role::definition, names.front(), std::move(value));
      case Form::rate: return add(Role::rate, names.front(), std::move(value));
      case Form::constraint: return add(Role::constraint, make_number(line, 0), std::move(value));
      case Form::initial:
        if (!is_in_array_) histories_[names.front().name] = value;
        initial_values_[names.front().name] = {Role::state, names.front(), std::move(value)};
        return;
      case Form::function: break;
    }
    Replacements by_position;
    for (size_t i = 1; i < names.size(); ++i) by_position[fmt::format("arg{}", i)] = names[i];
    for (const Expression& name : names) by_position.erase(name.name);
    replace_names(value, by_position);
    file_.functions.push_back({names.front(), {names.begin() + 1, names.end()}, std::move(value)});
  }

  // table NAME % POINTS FIRST LAST FORMULA, or table NAME PATH.
  void read_table(Span rest) {
    const Expression name = name_at(take_word(rest));
    const Span path = rest, kind = take_word(rest);
    if (kind.text() == "@") refuse(kind, "tables in two dimensions");
    if (kind.text() != "%") {
      table_sizes_[name.name] =
          xpp::add_file_table(file_, name, xpp::read_mentioned_file(path, file_.source));
      return;
    }
    const xpp::Grid grid{number_at(take_word(rest)).number, number_at(take_word(rest)).number,
                         number_at(take_word(rest)).number};
    table_sizes_[name.name] = xpp::add_formula_table(
        file_, name, grid, translator_.translated(syntax::xpp::parse_formula(rest)), random_);
  }

  void read_network(const Span& rest) {
    if (rest.text().contains("gill(")) refuse(rest, "Gillespie's reactions");
    networks_.push_back(named_formula(Role::definition, rest));
  }

  // A network may come before its tables.
  std::vector<xpp::Network> make_networks() {
    const xpp::NetworkContext context{table_sizes_, [&](const Expression& first, const Expression& distance) {
                                        return translator_.shifted(first, distance);
                                      }};
    std::vector<xpp::Network> networks;
    for (const Statement& written : networks_)
      diagnostics_.attempt([&] { networks.push_back(make_network(written.target, written.value, context)); });
    return networks;
  }

  void read_flag(Span rest) {
    const Expression sign = number_at(take_word(rest));
    auto [written, assignments] = syntax::xpp::parse_flag(rest);
    const Expression condition = translator_.translated(std::move(written)), zero = make_number(sign.span, 0);
    for (Statement& assignment : assignments)
      assignment.value = translator_.translated(std::move(assignment.value));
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

  // Only a single `x(0)=` gives XPPAUT a history. Otherwise it is 0, whatever the initial value.
  void add_histories() {
    for (const Statement& state : std::vector(file_.statements)) {
      if (state.role != Role::state || !states_.contains(state.target.name)) continue;
      const auto given = histories_.find(state.target.name);
      add(Role::history, state.target,
          given != histories_.end() ? given->second : make_number(state.target.span, 0));
    }
  }

  void add_folding(const Expression& angle) {
    const Expression period = make_number(angle.span, options_.fold_period);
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
    const char method = options_.method_initial();
    for (Statement& statement : file_.statements) {
      if (statement.role != Role::noise) continue;
      if (method == 'b')
        refuse(options_.method, "noises under backward Euler",
               "choose `euler` for Itô's sense or `rk4` for Stratonovich's; for additive noise they agree");
      statement.is_stratonovich = method != 'e';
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
  xpp::Translator translator_{file_};
  Diagnostics diagnostics_;
  std::map<std::string, Statement> initial_values_;
  std::vector<Statement> auxiliaries_;
  std::vector<Statement> derived_;
  bool could_be_ours_ = false;
  bool is_in_array_ = false;  // of the line that is being read
  xpp::Options options_;
  xpp::LoadTimeRandom random_;
  std::map<std::string, Expression> histories_;
  std::map<std::string, double> table_sizes_;
  std::vector<Statement> networks_;
  std::vector<syntax::Event> flags_;
  std::set<std::string> states_;
};

}  // namespace

syntax::File read_xpp(const syntax::SourcePtr& source) { return XppImporter().read(source); }

}  // namespace odec::importers
