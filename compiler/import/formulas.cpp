#include "compiler/import/formulas.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace odec::importers {
namespace {

using Links = std::multimap<std::string, std::string>;

// Functions have names of their own, which the brackets keep apart.
void add_uses(Links& uses, const std::string& user, const Expression& formula,
              std::span<const Expression> locals) {
  for_each_node(formula, [&](const Expression& node) {
    if (node.kind == Kind::call) uses.emplace(user, node.name + "()");
    if ((node.kind == Kind::name || node.kind == Kind::index) &&
        !std::ranges::contains(locals, node.name, &Expression::name))
      uses.emplace(user, node.name);
  });
}

Links uses_in(const syntax::File& file) {
  Links uses;
  for (const syntax::Statement& statement : file.statements)
    if (statement.role == Role::parameter || statement.role == Role::definition)
      add_uses(uses, statement.target.name, statement.value, {});
  for (const syntax::Function& function : file.functions)
    add_uses(uses, function.name.name + "()", function.body, function.parameters);
  return uses;
}

std::set<std::string> reachable(const Links& links, std::vector<std::string> roots) {
  std::set<std::string> found(roots.begin(), roots.end());
  while (!roots.empty()) {
    const auto [first, last] = links.equal_range(roots.back());
    roots.pop_back();
    for (auto link = first; link != last; ++link)
      if (found.insert(link->second).second) roots.push_back(link->second);
  }
  return found;
}

}  // namespace

std::strong_ordering compare_formulas(const Expression& a, const Expression& b) {
  const auto order = std::tie(a.kind, a.name, a.operators) <=> std::tie(b.kind, b.name, b.operators);
  if (std::is_neq(order)) return order;
  if (a.kind == Kind::number) return std::strong_order(a.number, b.number);
  return std::lexicographical_compare_three_way(a.operands.begin(), a.operands.end(), b.operands.begin(),
                                                b.operands.end(), compare_formulas);
}

void collect_names(const Expression& e, std::set<std::string>& names) {
  for_each_node(e, [&](const Expression& node) {
    if (node.kind == Kind::name) names.insert(node.name);
  });
}

void replace_names(Expression& e, const Replacements& replacements) {
  for (Expression& operand : e.operands) replace_names(operand, replacements);
  if (e.kind == Kind::name && replacements.contains(e.name)) e = replacements.at(e.name);
}

void refuse(const Span& span, std::string_view features, std::string help) {
  fail(span, std::string(features) + " are not supported", std::move(help));
}

std::set<std::string> dependents(const syntax::File& file, std::vector<std::string> roots) {
  Links users;
  for (const auto& [user, used] : uses_in(file)) users.emplace(used, user);
  return reachable(users, std::move(roots));
}

std::set<std::string> names_behind(const syntax::File& file, const std::vector<Expression>& formulas) {
  Links uses = uses_in(file);
  for (const Expression& formula : formulas) add_uses(uses, "", formula, {});
  return reachable(uses, {""});
}

bool has_delays(const syntax::File& file) {
  bool found = false;
  const auto search = [&](const Expression& formula) {
    for_each_node(formula, [&](const Expression& e) { found = found || e.kind == Kind::delayed; });
  };
  for (const syntax::Statement& statement : file.statements) search(statement.value);
  for (const syntax::Function& function : file.functions) search(function.body);
  for (const syntax::Event& event : file.events) {
    for (const Expression& argument : event.arguments) search(argument);
    for (const syntax::Statement& assignment : event.assignments) search(assignment.value);
    for (const syntax::EventLocal& capture : event.captures) search(capture.value);
    for (const auto* option : {&event.delay, &event.priority})
      if (*option) search(**option);
  }
  return found;
}

void freeze_start_values(syntax::File& file) {
  std::vector<std::string> moving{"t"};
  for (const syntax::Statement& statement : file.statements)
    if (statement.role == Role::state || statement.role == Role::unknown)
      moving.push_back(statement.target.name);
  const std::set<std::string> varying = dependents(file, std::move(moving));
  std::vector<syntax::Statement> rates;
  for (syntax::Statement& statement : file.statements)
    if (statement.role == Role::parameter && varying.contains(statement.target.name)) {
      statement.role = Role::state;
      rates.push_back({Role::rate, statement.target, make_number(statement.target.span, 0)});
    }
  file.statements.append_range(rates);
}

void extend_initial_values_backwards(syntax::File& file) {
  // Before the start, a state is a named expression like any other.
  syntax::File before{.functions = file.functions};
  std::set<std::string> varying;
  for (const auto& statement : file.statements) {
    if (statement.role != Role::state && statement.role != Role::unknown &&
        statement.role != Role::definition)
      continue;
    before.statements.push_back({Role::definition, statement.target, statement.value});
    varying.insert(statement.target.name);
  }
  const std::set<std::string> timed = dependents(before, {"t"});
  std::vector<Expression> states;
  for (const auto& statement : file.statements)
    if (statement.role == Role::state && timed.contains(statement.target.name))
      states.push_back(statement.target);

  const auto in_the_past = [&](Expression formula) {
    for_each_node(formula, [&](Expression& e) {
      if (e.kind == Kind::name && varying.contains(e.name)) e.name += ".before";
    });
    return formula;
  };
  const std::set<std::string> needed = names_behind(before, states);
  for (const auto& statement : before.statements)
    if (needed.contains(statement.target.name))
      file.statements.push_back(
          {Role::definition, in_the_past(statement.target), in_the_past(statement.value)});
  for (const Expression& state : states)
    file.statements.push_back({Role::history, state, in_the_past(state)});
}

}  // namespace odec::importers
