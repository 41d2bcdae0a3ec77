#include "tests/oracle/written_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "compiler/import/load.h"
#include "compiler/syntax/parse.h"
#include "runtime/tables/array_file.h"

namespace odec::oracle {
namespace {

using syntax::Expression;
using syntax::Kind;
using syntax::Operator;
using syntax::Role;
using Index = std::vector<long>;

std::string_view function_of(Operator op) {
  constexpr std::string_view names[] = {"add",        "subtract", "multiply",      "divide", "modulo",
                                        "power",      "@",        "and",           "or",     "less",
                                        "less_equal", "greater",  "greater_equal", "equal",  "not_equal"};
  return names[std::to_underlying(op)];
}

std::string name_of(const std::string& array, const Index& index) {
  return index.empty() ? array : fmt::format("{}[{}]", array, fmt::join(index, ","));
}

// With the last index running fastest.
std::vector<Index> indices_between(const Index& first, const Index& last) {
  std::vector<Index> indices(1);
  for (size_t d = 0; d < first.size(); ++d)
    for (const Index& head : std::exchange(indices, {}))
      for (long i = first[d]; i <= last[d]; ++i) {
        indices.push_back(head);
        indices.back().push_back(i);
      }
  return indices;
}

// The corners of the box around the keys.
template <class Elements>
std::pair<Index, Index> hull_of(const Elements& elements) {
  if (elements.empty()) return {{1}, {0}};
  Index first = elements.begin()->first, last = first;
  for (const auto& [index, element] : elements)
    for (size_t d = 0; d < index.size(); ++d) {
      first[d] = std::min(first[d], index[d]);
      last[d] = std::max(last[d], index[d]);
    }
  return {first, last};
}

}  // namespace

WrittenModel::WrittenModel(syntax::File file)
    : names_(std::move(file), [](const Source& used) { return importers::read_model(used); }),
      time_(
          add({.kind = Operation::Kind::variable, .operands = {number(0), no_node, no_node}, .name = "t"})) {
  for (const syntax::File& used : names_.files())
    for (const syntax::Statement& statement : used.statements) {
      if (statement.role != Role::rate) continue;
      const Expression& target = statement.target;
      Elements rates;
      place(statement, &elements_of(*names_.find_variable(target.name, target.span)), rates);
      for (auto& [index, rate] : rates)
        if (const auto [entry, is_new] = rates_.emplace(name_of(target.name, index), rate); !is_new)
          entry->second.node = number(NAN);  // one of the two is a constraint
    }
}

std::map<std::string, Node> WrittenModel::elements(Role role) {
  std::map<std::string, Node> found;
  for (const model::Variable& variable : names_.variables())
    if (variable.role == role && !names_.is_in_library(variable.span()))
      for (auto& [index, element] : elements_of(variable))
        found[name_of(variable.name, index)] = value_of(name_of(variable.name, index), element);
  return found;
}

Node WrittenModel::rate_of(const std::string& state) {
  return rates_.contains(state) ? value_of(state, rates_.at(state)) : number(NAN);
}

// With the drift that Stratonovich's noises add in Itô's form: half the change of each strength along itself.
std::map<std::string, Node> WrittenModel::ito_rates() {
  std::map<std::string, Node> written;
  for (const auto& [name, node] : elements(Role::state)) written[name] = rate_of(name);
  std::map<std::string, Node> rates = written;
  for (const model::Variable& noise : names_.variables()) {
    if (!noise.pieces.front()->is_stratonovich) continue;
    for (auto& [index, element] : elements_of(noise)) {
      std::map<std::string, Node> strengths;
      for (const auto& [name, rate] : written)
        strengths[name] = derivatives({rate}, value_of(name_of(noise.name, index), element)).front();
      const auto along_noise = [&](Node variable) {
        const auto strength = strengths.find(operations_[variable].name);
        return strength == strengths.end() ? no_node : strength->second;
      };
      Slopes known;
      for (auto& [name, rate] : rates)
        if (const Node change = slope(strengths.at(name), along_noise, known); change != no_node)
          rate = built_in("a + b/2", rate, change);
    }
  }
  return rates;
}

std::vector<Node> WrittenModel::needed_for(std::vector<Node> roots) const {
  std::set<Node> needed;
  while (!roots.empty()) {
    const Node node = roots.back();
    roots.pop_back();
    if (node != no_node && needed.insert(node).second && operations_[node].kind != Operation::Kind::variable)
      roots.append_range(operations_[node].operands);
  }
  return {needed.begin(), needed.end()};
}

// Scalars

Node WrittenModel::add(Operation operation) {
  operations_.push_back(std::move(operation));
  return static_cast<Node>(operations_.size() - 1);
}

Node WrittenModel::number(double value) { return add({.kind = Operation::Kind::number, .constant = value}); }

Node WrittenModel::select(Node condition, Node then, Node otherwise) {
  const Node holds = call("is_nonzero", condition);
  return add({.kind = Operation::Kind::select, .operands = {holds, then, otherwise}});
}

Node WrittenModel::call(std::string_view function, Node a, Node b) {
  const Primitive* primitive = find_primitive(function);
  if (!primitive) return built_in(definition_of(function), a, b);
  const std::optional<double> first = operations_[a].constant,
                              second = b == no_node ? 0 : operations_[b].constant;
  return add(
      {Operation::Kind::call,
       {a, b, no_node},
       primitive,
       first && second ? std::optional(primitive->hardware.in_double(*first, *second)) : std::nullopt});
}

Node WrittenModel::built_in(std::string_view formula, Node a, Node b, Node r) {
  static std::map<std::string_view, Expression> parsed;
  if (!parsed.contains(formula))
    parsed[formula] = syntax::parse_expression(syntax::decode({"oracle", std::string(formula)}));
  return expand(parsed.at(formula),
                {{{"a", {.items = {a}}}, {"b", {.items = {b}}}, {"r", {.items = {r}}}}, true})
      .at(0);
}

// Expressions

WrittenModel::Array WrittenModel::each(const std::vector<Array>& arguments,
                                       const std::function<Node(size_t)>& item) {
  const auto shaped = std::ranges::find_if(arguments, [](const Array& a) { return !a.first.empty(); });
  Array result = shaped == arguments.end() ? arguments.front() : *shaped;
  for (size_t i = 0; i < result.items.size(); ++i) result.items[i] = item(i);
  return result;
}

WrittenModel::Array WrittenModel::call_each(std::string_view function, const Array& a, const Array& b) {
  return each({a, b}, [&](size_t i) { return call(function, a.at(i), b.at(i)); });
}

WrittenModel::Array WrittenModel::expand(const Expression& e, const Scope& scope) {
  switch (e.kind) {
    case Kind::number: return {.items = {number(e.number)}};
    case Kind::name:
    case Kind::index: return reference(e, scope);
    case Kind::list:
    case Kind::comprehension: return list(e, scope);
    case Kind::negate: return call_each("negate", expand(e.operands[0], scope));
    case Kind::logical_not: return call_each("not", expand(e.operands[0], scope));
    case Kind::chain: return chain(e, scope);
    case Kind::comparison: return comparison(e, scope);
    case Kind::conditional: return conditional(e.operands, scope);
    case Kind::prime: break;
    default: return call(e, scope);
  }
  const auto rate = [&](Node variable) {
    const Operation leaf = operations_[variable];
    if (variable == time_) return number(1);
    return leaf.role == Role::parameter ? no_node : rate_of(leaf.name);
  };
  const Array subject = expand(e.operands[0], scope);
  return each({subject}, [&](size_t i) {
    const Node change = slope(subject.at(i), rate, along_solution_);
    return change == no_node ? number(0) : change;
  });
}

WrittenModel::Array WrittenModel::chain(const Expression& e, const Scope& scope) {
  Array result = expand(e.operands[0], scope);
  for (size_t i = 0; i < e.operators.size(); ++i) {
    const Operator op = e.operators[i];
    const std::optional<double> known = constant(result);
    const bool is_settled = known && op == (*known == 0 ? Operator::logical_and : Operator::logical_or);
    const Array right = is_settled ? result : expand(e.operands[i + 1], scope);
    result =
        op == Operator::matrix_multiply ? product(result, right) : call_each(function_of(op), result, right);
  }
  return result;
}

WrittenModel::Array WrittenModel::product(const Array& left, const Array& right) {
  const auto terms = static_cast<size_t>(right.last[0] - right.first[0] + 1);
  Array result{{left.first.begin(), left.first.end() - 1}, {left.last.begin(), left.last.end() - 1}};
  result.first.insert(result.first.end(), right.first.begin() + 1, right.first.end());
  result.last.insert(result.last.end(), right.last.begin() + 1, right.last.end());
  const size_t rows = left.items.size() / terms, columns = right.items.size() / terms;
  for (size_t i = 0; i < rows * columns; ++i) {
    Array sum{.items = {number(0)}};
    for (size_t k = 0; k < terms; ++k)
      sum = call_each("add", sum,
                      call_each("multiply", {.items = {left.items[i / columns * terms + k]}},
                                {.items = {right.items[k * columns + i % columns]}}));
    result.items.push_back(sum.at(0));
  }
  return result;
}

WrittenModel::Array WrittenModel::array_function(const Expression& e, const Scope& scope) {
  if (e.name == "size") {
    const Array array = expand(e.operands[0], scope);
    const auto d =
        static_cast<size_t>(e.operands.size() == 2 ? *constant(expand(e.operands[1], scope)) - 1 : 0);
    return {
        .items = {number(array.first.empty() ? 1 : static_cast<double>(array.last[d] - array.first[d] + 1))}};
  }
  const NumberArray file = read_array(path_beside(e.span, e.operands[0].name));
  Array array{Index(file.shape.size(), 1), file.shape};
  for (const double value : file.values) array.items.push_back(number(value));
  return array;
}

WrittenModel::Array WrittenModel::comparison(const Expression& e, const Scope& scope) {
  Array result, right = expand(e.operands[0], scope);
  for (size_t i = 0; i < e.operators.size(); ++i) {
    const Array left = std::exchange(right, expand(e.operands[i + 1], scope));
    const Array holds = call_each(function_of(e.operators[i]), left, right);
    result = i == 0 ? holds : call_each("and", result, holds);
  }
  return result;
}

WrittenModel::Array WrittenModel::conditional(std::span<const Expression> parts, const Scope& scope) {
  Array first = expand(parts[0], scope);
  if (parts.size() == 1) return first;
  if (const std::optional<double> known = constant(first))
    return *known != 0 ? expand(parts[1], scope) : conditional(parts.subspan(2), scope);
  const Array then = expand(parts[1], scope), otherwise = conditional(parts.subspan(2), scope);
  return each({first, then, otherwise},
              [&](size_t i) { return select(first.at(i), then.at(i), otherwise.at(i)); });
}

WrittenModel::Array WrittenModel::list(const Expression& e, const Scope& scope) {
  Array result{{1}, {0}};
  const auto append = [&](const Array& row) {
    if (++result.last[0] == 1) {
      result.first.append_range(row.first);
      result.last.append_range(row.last);
    }
    result.items.append_range(row.items);
  };
  if (e.kind == Kind::list)
    for (const Expression& item : e.operands) append(expand(item, scope));
  else
    for_each_turn(std::span(e.operands).subspan(1), scope,
                  [&](const Scope& turn) { append(expand(e.operands[0], turn)); });
  return result;
}

WrittenModel::Array WrittenModel::call(const Expression& e, const Scope& scope) {
  if (const syntax::Function* function = scope.is_built_in ? nullptr : names_.find_function(e)) {
    Scope body;
    for (size_t i = 0; i < e.operands.size(); ++i)
      body.locals[function->parameters[i].name] = expand(e.operands[i], scope);
    return expand(function->body, body);
  }
  if (model::is_reduction(e.name)) return reduce(e, scope);
  if (names_.is_array_function(e)) return array_function(e, scope);
  const Array first = expand(e.operands[0], scope);
  return e.operands.size() == 1 ? call_each(e.name, first)
                                : call_each(e.name, first, expand(e.operands[1], scope));
}

WrittenModel::Array WrittenModel::reduce(const Expression& e, const Scope& scope) {
  static const std::map<std::string, std::pair<std::string_view, double>> forms{{"sum", {"add", 0}},
                                                                                {"prod", {"multiply", 1}},
                                                                                {"min", {"min", HUGE_VAL}},
                                                                                {"max", {"max", -HUGE_VAL}}};
  const auto [function, neutral] = forms.at(e.name);
  std::optional<Array> total;
  const auto take = [&](const Array& term) { total = total ? call_each(function, *total, term) : term; };
  const Expression& first = e.operands.front();
  if (e.operands.size() > 1) {
    for (const Expression& operand : e.operands) take(expand(operand, scope));
  } else if (first.kind == Kind::comprehension) {
    const Expression& filter = first.operands.back();
    const std::vector<Expression> filtered{filter, first.operands[0], syntax::make_number({}, neutral)};
    for_each_binding(std::span(first.operands).subspan(1), scope, [&](const Scope& turn) {
      take(filter.kind == Kind::binding ? expand(first.operands[0], turn) : conditional(filtered, turn));
    });
  } else {
    for (const Node item : expand(first, scope).items) take({.items = {item}});
  }
  return total ? *total : Array{.items = {number(neutral)}};
}

// Arrays and variables

std::optional<double> WrittenModel::constant(const Array& value) const {
  return value.first.empty() ? operations_[value.at(0)].constant : std::nullopt;
}

long WrittenModel::integer(const Expression& e, const Scope& scope) {
  return std::lround(constant(expand(e, scope)).value());
}

// The box that they cover.
WrittenModel::Array WrittenModel::subscripts(const Expression& e, const Scope& scope) {
  Array box;
  for (const Expression& subscript : e.operands) {
    const bool is_range = subscript.kind == Kind::range;
    box.first.push_back(subscript.kind == Kind::binding
                            ? std::lround(*constant(scope.locals.at(subscript.name)))
                            : integer(is_range ? subscript.operands[0] : subscript, scope));
    box.last.push_back(is_range ? integer(subscript.operands[1], scope) : box.first.back());
  }
  return box;
}

WrittenModel::Array WrittenModel::reference(const Expression& e, const Scope& scope) {
  const Array* local = scope.locals.contains(e.name) ? &scope.locals.at(e.name) : nullptr;
  if (local && e.kind == Kind::name) return *local;
  const model::Variable* variable =
      local || scope.is_built_in ? nullptr : names_.find_variable(e.name, e.span);
  if (!local && !variable) return {.items = {e.name == "t" ? time_ : number(std::numbers::pi)}};

  Array box, result;
  if (e.kind == Kind::name)
    std::tie(box.first, box.last) = hull_of(elements_of(*variable));
  else
    box = subscripts(e, scope);
  for (size_t d = 0; d < box.first.size(); ++d)
    if (e.kind == Kind::name || e.operands[d].kind == Kind::range) {
      result.first.push_back(box.first[d]);
      result.last.push_back(box.last[d]);
    }
  const std::vector<Index> own = local ? indices_between(local->first, local->last) : std::vector<Index>();
  for (const Index& index : indices_between(box.first, box.last))
    result.items.push_back(local ? local->items.at(std::ranges::find(own, index) - own.begin())
                                 : value_of(name_of(e.name, index), elements_of(*variable).at(index)));
  return result;
}

void WrittenModel::for_each_binding(std::span<const Expression> clauses, const Scope& scope,
                                    const Visit& visit) {
  if (clauses.empty()) return visit(scope);
  const Expression& clause = clauses.front();
  if (clause.kind != Kind::binding) return for_each_binding(clauses.subspan(1), scope, visit);
  Scope turn = scope;
  for (long i = integer(clause.operands[0], scope), last = integer(clause.operands[1], scope); i <= last;
       ++i) {
    turn.locals[clause.name] = {.items = {number(i)}};
    for_each_binding(clauses.subspan(1), turn, visit);
  }
}

void WrittenModel::for_each_turn(std::span<const Expression> loop, const Scope& scope, const Visit& visit) {
  for_each_binding(loop, scope, [&](const Scope& turn) {
    if (loop.empty() || loop.back().kind == Kind::binding || constant(expand(loop.back(), turn)) != 0)
      visit(turn);
  });
}

// A bare name as the target stands for `whole`, or else takes the shape of its formula.
void WrittenModel::place(const syntax::Statement& statement, const Elements* whole, Elements& elements) {
  const Expression& target = statement.target;
  for_each_turn(statement.loop, {}, [&](const Scope& turn) {
    for_each_binding(target.operands, turn, [&](const Scope& scope) {
      const auto value = std::make_shared<std::optional<Array>>();
      Array box = subscripts(target, scope);
      if (target.kind == Kind::name && whole)
        std::tie(box.first, box.last) = hull_of(*whole);
      else if (target.kind == Kind::name)
        box = value->emplace(expand(statement.value, scope));
      size_t offset = 0;
      for (const Index& index : indices_between(box.first, box.last))
        elements.emplace(index, Element{&statement, scope, value, offset++});
    });
  });
}

WrittenModel::Elements& WrittenModel::elements_of(const model::Variable& variable) {
  const auto [entry, is_new] = variables_.try_emplace(&variable);
  if (is_new)
    for (const syntax::Statement* piece : variable.pieces) place(*piece, nullptr, entry->second);
  return entry->second;
}

Node WrittenModel::value_of(const std::string& name, Element& element) {
  if (element.node != no_node) return element.node;
  // Rates that are given in terms of each other.
  if (std::exchange(element.is_begun, true)) return number(NAN);
  if (!*element.formula) *element.formula = expand(element.statement->value, element.scope);
  const Node value = (*element.formula)->at(element.offset);
  const Role role = element.statement->role;
  if (role == Role::constant || role == Role::definition || role == Role::rate) return element.node = value;
  return element.node = add({.kind = Operation::Kind::variable,
                             .operands = {value, no_node, no_node},
                             .name = name,
                             .role = role});
}

// Derivatives

std::vector<Node> WrittenModel::derivatives(const std::vector<Node>& roots, Node variable) {
  Slopes known;
  std::vector<Node> slopes;
  for (const Node root : roots)
    slopes.push_back(slope(root, [&](Node leaf) { return leaf == variable ? number(1) : no_node; }, known));
  return slopes;
}

Node WrittenModel::slope(Node node, const std::function<Node(Node)>& seed, Slopes& known) {
  if (node == no_node || operations_[node].constant) return no_node;
  if (const auto found = known.find(node); found != known.end()) return found->second;
  const Operation::Kind kind = operations_[node].kind;
  const std::array<Node, 3> operands = operations_[node].operands;
  Node total = no_node;
  if (kind == Operation::Kind::variable) {
    total = seed(node);
  } else if (kind == Operation::Kind::select) {
    const Node then = slope(operands[1], seed, known), otherwise = slope(operands[2], seed, known);
    if (then != no_node || otherwise != no_node)
      total = select(operands[0], then == no_node ? number(0) : then,
                     otherwise == no_node ? number(0) : otherwise);
  } else if (operations_[node].function->behaviour != Behaviour::step) {
    for (const int i : {0, 1})
      if (const Node inner = slope(operands[i], seed, known); inner != no_node) {
        const Node term = call("multiply", partial(node, i), inner);
        total = total == no_node ? term : call("add", total, term);
      }
  }
  return known[node] = total;
}

Node WrittenModel::partial(Node node, int operand) {
  const auto [entry, is_new] = partials_.try_emplace({node, operand});
  const Operation call = operations_[node];
  if (is_new)
    entry->second = built_in(call.function->partials[operand], call.operands[0], call.operands[1], node);
  return entry->second;
}

}  // namespace odec::oracle
