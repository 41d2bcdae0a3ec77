#include "compiler/import/formulas.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>

namespace odec::importers {

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::strong_ordering compare_formulas(const Expression& a, const Expression& b) {
  const auto order = std::tie(a.kind, a.name, a.operators) <=> std::tie(b.kind, b.name, b.operators);
  if (order != 0) return order;
  if (a.kind == Kind::number) return std::strong_order(a.number, b.number);
  return std::lexicographical_compare_three_way(a.operands.begin(), a.operands.end(), b.operands.begin(),
                                                b.operands.end(), compare_formulas);
}

void collect_names(const Expression& e, std::set<std::string>& names) {
  for_each_node(e, [&](const Expression& node) {
    if (node.kind == Kind::name) names.insert(node.name);
  });
}

void refuse(const Span& span, std::string_view features, std::string help) {
  fail(span, std::string(features) + " are not supported", std::move(help));
}

void freeze_start_values(syntax::File& file) {
  std::multimap<std::string, std::string> users;
  std::vector<std::string> pending{"t"};
  for (const syntax::Statement& statement : file.statements) {
    if (statement.role == Role::state || statement.role == Role::unknown)
      pending.push_back(statement.target.name);
    if (statement.role != Role::parameter && statement.role != Role::definition) continue;
    std::set<std::string> used;
    collect_names(statement.value, used);
    for (const std::string& name : used) users.emplace(name, statement.target.name);
  }
  std::set<std::string> varying(pending.begin(), pending.end());
  while (!pending.empty()) {
    const auto [first, last] = users.equal_range(pending.back());
    pending.pop_back();
    for (auto user = first; user != last; ++user)
      if (varying.insert(user->second).second) pending.push_back(user->second);
  }
  std::vector<syntax::Statement> rates;
  for (syntax::Statement& statement : file.statements)
    if (statement.role == Role::parameter && varying.contains(statement.target.name)) {
      statement.role = Role::state;
      rates.push_back({Role::rate, statement.target, make_number(statement.target.span, 0)});
    }
  file.statements.insert(file.statements.end(), rates.begin(), rates.end());
}

}  // namespace odec::importers
