#include "compiler/import/xpp_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/import/xpp_random.h"

namespace odec::importers::xpp {
namespace {

using syntax::Statement;

class FlagWriter {
 public:
  FlagWriter(syntax::File& file, const std::set<std::string>& states, const std::vector<Statement>& derived)
      : file_(file), states_(states), derived_(derived) {}

  void write(std::vector<syntax::Event> flags) {
    freeze_derived();
    for (size_t i = 0; i < flags.size(); ++i) add_event(std::move(flags[i]), i + 1);
    if (halt_) add_halt(*halt_);
  }

 private:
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
    file_.statements.append_range(rates);
  }

  // Gives a formula of an event a name, so that later ones can use it without a copy. It is a function of the
  // event's draws if it uses any.
  Expression named_for(const syntax::Event& event, const Expression& name, Expression value) {
    std::set<std::string> used;
    collect_names(value, used);
    std::vector<Expression> draws;
    for (const syntax::EventLocal& draw : event.draws)
      if (used.contains(draw.name.name)) draws.push_back(draw.name);
    if (draws.empty()) {
      file_.statements.push_back({Role::definition, name, std::move(value)});
      return name;
    }
    file_.functions.push_back({name, draws, std::move(value)});
    return make_node(Kind::call, name.span, draws, name.name);
  }

  // Works out the derived parameters again, in their order, from the values that the event leaves.
  void refresh_derived(syntax::Event& event) {
    Replacements new_values;
    const auto name_new_value = [&](const Statement& statement) {
      const Expression name =
          make_name(statement.target.span, event.name->name + "." + statement.target.name);
      return new_values[statement.target.name] = named_for(event, name, statement.value);
    };
    for (const Statement& assignment : event.assignments) name_new_value(assignment);
    for (Statement derived : derived_) {
      replace_names(derived.value, new_values);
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
    Replacements new_values;
    for (size_t i = 0; i < written.size(); ++i) {
      Expression &target = written[i].target, &value = written[i].value;
      if (target.name == "out_put" || target.name == "no_interp") continue;
      if (target.name == "arret" && value.kind == Kind::number) {
        event.stops = value.number > 0;
        continue;
      }
      if (target.name == "arret") halt_ = target;
      draw_at_firing(value, event);
      replace_names(value, new_values);
      if (states_.contains(target.name) && i + 1 < written.size())
        new_values[target.name] = value =
            named_for(event, make_name(target.span, fmt::format("global{}.{}", number, i + 1)), value);
      std::erase_if(event.assignments,
                    [&](const Statement& earlier) { return earlier.target.name == target.name; });
      event.assignments.push_back(written[i]);
    }
    const auto sets_parameter = [&](const Statement& a) {
      return !states_.contains(a.target.name) && a.target.name != "arret";
    };
    if (!frozen_.empty() && std::ranges::any_of(event.assignments, sets_parameter)) refresh_derived(event);
    file_.events.push_back(std::move(event));
  }

  // Where a flag gives `arret` a formula, it is a state that stops the run once it is positive.
  void add_halt(const Expression& state) {
    const Expression zero = make_number(state.span, 0);
    file_.statements.push_back({Role::state, state, zero});
    file_.events.push_back(
        {.span = state.span, .arguments = {make_binary(Operator::greater, state, zero)}, .stops = true});
  }

  syntax::File& file_;
  const std::set<std::string>& states_;
  const std::vector<Statement>& derived_;
  std::set<std::string> frozen_;  // the derived parameters that are states
  std::optional<Expression> halt_;
};

}  // namespace

void add_flags(syntax::File& file, std::vector<syntax::Event> flags, const std::set<std::string>& states,
               const std::vector<Statement>& derived) {
  FlagWriter(file, states, derived).write(std::move(flags));
}

}  // namespace odec::importers::xpp
