// A species x of fast reactions is x.slow + Σ change·extent. The other reactions move x.slow, and each extent
// is an unknown that makes its reaction's rate 0.
//
// That equation is singular while a rate constant is 0, and may have an unstable root too. So a reaction
// begins inactive, with the extent 0, and returns to that after each event. As soon as its rate is not 0, an
// event runs it to completion in that direction, and Newton's method finds the equilibrium from there.
#include "compiler/import/sbml_fast.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace odec::importers::sbml {
namespace {

using syntax::Statement;

Expression suffixed(const Expression& name, std::string_view suffix) {
  return make_name(name.span, name.name + std::string(suffix));
}

Expression compared_to_zero(Operator op, const Expression& e) {
  return make_binary(op, e, make_number(e.span, 0));
}

using Combination = std::map<std::string, double>;

void subtract_multiple(Combination& from, double factor, const Combination& other) {
  constexpr double rounding = 1e-12;
  for (const auto& [key, value] : other) {
    from[key] -= factor * value;
    if (std::abs(from[key]) <= rounding * std::abs(factor * value)) from.erase(key);
  }
}

// A reaction whose stoichiometry is a combination of others', as the last of a cycle is, needs no extent. Its
// rate counts towards theirs. Returns the net rate of each reaction that is left.
std::vector<Expression> drop_dependent(std::vector<FastReaction>& reactions) {
  struct Row {
    Combination species;
    Combination reactions;  // the same, in terms of the independent ones
  };
  std::vector<Row> echelon;
  std::map<std::string, Expression> net_rates;
  std::erase_if(reactions, [&](const FastReaction& reaction) {
    Row row{reaction.stoichiometry, {{reaction.rate.name, 1}}};
    for (const Row& earlier : echelon) {
      const auto& [pivot, value] = *earlier.species.begin();
      if (!row.species.contains(pivot)) continue;
      const double factor = row.species.at(pivot) / value;
      subtract_multiple(row.species, factor, earlier.species);
      subtract_multiple(row.reactions, factor, earlier.reactions);
    }
    if (!row.species.empty()) {
      net_rates.emplace(reaction.rate.name, reaction.rate);
      echelon.push_back(std::move(row));
      return false;
    }
    for (const auto& [name, share] : row.reactions)
      if (name != reaction.rate.name)
        net_rates.at(name) = net_rates.at(name) - make_number(reaction.rate.span, share) * reaction.rate;
    return true;
  });
  std::vector<Expression> result;
  result.reserve(reactions.size());
  for (const FastReaction& reaction : reactions) result.push_back(net_rates.at(reaction.rate.name));
  return result;
}

void require_steady_changes(const syntax::File& file, const std::vector<FastReaction>& reactions) {
  std::vector<std::string> moving{"t"};
  for (const Statement& statement : file.statements)
    if (statement.role == Role::unknown ||
        (statement.role == Role::rate &&
         (statement.value.kind != Kind::number || statement.value.number != 0)))
      moving.push_back(statement.target.name);
  const std::set<std::string> varying = dependents(file, std::move(moving));
  for (const FastReaction& reaction : reactions) {
    std::set<std::string> names;
    for (const auto& [state, change] : reaction.changes) collect_names(change, names);
    if (std::ranges::any_of(names, [&](const std::string& name) { return varying.contains(name); }))
      refuse(reaction.rate.span, "fast reactions whose stoichiometry changes between events");
  }
}

// The extent at which a species runs out, in the direction of the rate. It is 0 if none does, or if rounding
// has already made one negative.
Expression completion(const FastReaction& reaction, const Expression& rate) {
  const Span& span = reaction.rate.span;
  const Expression zero = make_number(span, 0), infinity = make_number(span, INFINITY);
  std::vector<Expression> forward{infinity}, backward{infinity};
  for (const auto& [state, change] : reaction.changes) {
    const Expression room = make_name(span, state) / call(span, "abs", {change});
    forward.push_back(make_conditional(compared_to_zero(Operator::less, change), room, infinity));
    backward.push_back(make_conditional(compared_to_zero(Operator::greater, change), room, infinity));
  }
  const Expression ahead = call(span, "min", std::move(forward)),
                   behind = call(span, "min", std::move(backward));
  const Expression extent = make_conditional(compared_to_zero(Operator::greater, rate), ahead, zero - behind);
  const Expression is_sound = make_binary(
      Operator::logical_and, compared_to_zero(Operator::greater_equal, call(span, "min", {ahead, behind})),
      make_binary(Operator::less, call(span, "abs", {extent}), infinity));
  return make_conditional(is_sound, extent, zero);
}

syntax::Event activation(const FastReaction& reaction, const Expression& rate) {
  const Span& span = reaction.rate.span;
  const Expression is_active = suffixed(reaction.rate, ".active");
  // An active reaction's rate is 0 but for rounding, and must not be watched for its sign.
  const Expression idle_rate = make_conditional(is_active, make_number(span, 0), rate);
  syntax::Event event{
      .span = span,
      .trigger = syntax::Trigger::when_initially,
      .arguments = {make_binary(Operator::logical_or, compared_to_zero(Operator::greater, idle_rate),
                                compared_to_zero(Operator::less, idle_rate))},
      .assignments = {{Role::assignment, is_active, make_number(span, 1)}}};
  const Expression extent = completion(reaction, rate);
  for (const auto& [state, change] : reaction.changes) {
    const Expression slow = make_name(span, state + ".slow");
    event.assignments.push_back({Role::assignment, slow, slow + change * extent});
  }
  return event;
}

// The species keep their values, unless the event assigns them, while the extents return to 0.
void deactivate_in(syntax::Event& event, const std::map<std::string, Expression>& species,
                   const std::vector<FastReaction>& reactions) {
  for (const auto& [state, value] : species) {
    auto own = std::ranges::find(event.assignments, state, [](const Statement& a) { return a.target.name; });
    if (own == event.assignments.end())
      own = event.assignments.insert(
          own, {Role::assignment, make_name(event.span, state), make_name(event.span, state)});
    own->target.name += ".slow";
  }
  for (const FastReaction& reaction : reactions)
    event.assignments.push_back(
        {Role::assignment, suffixed(reaction.rate, ".active"), make_number(event.span, 0)});
}

}  // namespace

void equilibrate(syntax::File& file, std::vector<FastReaction> reactions) {
  if (reactions.empty()) return;
  require_steady_changes(file, reactions);
  const std::vector<Expression> rates = drop_dependent(reactions);
  std::map<std::string, Expression> species;
  for (const FastReaction& reaction : reactions) {
    for (const auto& [state, change] : reaction.changes) {
      Expression& sum = species.try_emplace(state, make_name(change.span, state + ".slow")).first->second;
      sum = sum + change * suffixed(reaction.rate, ".extent");
    }
  }
  for (Statement& statement : file.statements)
    if (species.contains(statement.target.name)) statement.target.name += ".slow";
  for (const auto& [state, sum] : species)
    file.statements.push_back({Role::definition, make_name(sum.span, state), sum});

  for (syntax::Event& event : file.events)
    if (!event.assignments.empty()) deactivate_in(event, species, reactions);
  const bool has_priorities =
      std::ranges::any_of(file.events, [](const auto& e) { return e.priority.has_value(); });
  std::vector<syntax::Event> activations;
  for (size_t i = 0; i < reactions.size(); ++i) {
    const Expression& name = reactions[i].rate;
    const Expression zero = make_number(name.span, 0), extent = suffixed(name, ".extent");
    file.statements.push_back({Role::state, suffixed(name, ".active"), zero});
    file.statements.push_back({Role::unknown, extent, zero});
    file.statements.push_back(
        {Role::constraint, zero, make_conditional(suffixed(name, ".active"), rates[i], extent)});
    activations.push_back(activation(reactions[i], rates[i]));
    if (has_priorities) activations.back().priority = make_number(name.span, INFINITY);
  }
  file.events.insert(file.events.begin(), activations.begin(), activations.end());
}

}  // namespace odec::importers::sbml
