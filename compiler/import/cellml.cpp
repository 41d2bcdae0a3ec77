// CellML 1.0, 1.1 and 2.0. Of each group of connected variables one, the owner, gets the value. The others
// are named expressions of it, in their own units, so each component's formulas stay as they are written.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/import/cellml_network.h"
#include "compiler/import/formats.h"
#include "compiler/import/mathml.h"

namespace odec::importers {
namespace {

using cellml::Component;
using cellml::Variable;
using xml::Element;

struct Group {
  std::vector<const Variable*> members;
  const Variable* owner = nullptr;
  bool is_used = false;
  bool is_differentiated = false;
  bool has_rate = false;
  bool is_reset = false;
  bool is_defined = false;  // by a formula, or as time
};

struct Equation {
  const Component* component;
  const Element* left;
  const Element* right;
  bool is_taken = false;
};

struct Reset {
  const Element* element;
  double order;
  const Variable* variable;
  Expression condition;
  Expression value;
};

// The child of that name, if `formula` is a derivative.
const Element* derivative_part(const Element& formula, std::string_view name) {
  return formula.name == "apply" && formula.child("diff") ? formula.child(name) : nullptr;
}

Expression name_of(const Variable& variable) { return make_name(variable.element->span, variable.name); }

bool is_number(const Expression& e) {
  return e.kind == Kind::number || (e.kind == Kind::negate && is_number(e.operands[0]));
}

class CellmlImporter {
 public:
  CellmlImporter(const Element& model, bool accepts_unit_mismatch)
      : network_(model, files_),
        file_{.source = model.span.source},
        accepts_unit_mismatch_(accepts_unit_mismatch) {
    for (const Variable& variable : network_.variables()) {
      groups_[variable.group].members.push_back(&variable);
      by_name_[variable.name] = &variable;
    }
  }

  syntax::File read() {
    for (const Component& component : network_.components())
      for (const Element* math : component.context.component->all("math")) {
        for (const Element& formula : math->children)
          diagnostics_.attempt([&] { add_equation(component, formula); });
        diagnostics_.attempt([&] { find_time(component, *math); });
      }
    diagnostics_.throw_if_any();
    // Equations have no direction in CellML. These are the readings, from the most to the least likely.
    for (const auto reading :
         {&CellmlImporter::as_rate, &CellmlImporter::as_definition, &CellmlImporter::as_reversed,
          &CellmlImporter::as_override, &CellmlImporter::as_constraint})
      for (Equation& equation : equations_)
        if (!equation.is_taken) {
          equation.is_taken = true;
          diagnostics_.attempt([&] { equation.is_taken = (this->*reading)(equation); });
        }
    diagnostics_.throw_if_any();
    for (const Component& component : network_.components())
      for (const Element* reset : component.context.component->all("reset"))
        diagnostics_.attempt([&] { read_reset(component, *reset); });
    for (auto& [number, group] : groups_) diagnostics_.attempt([&] { declare(group); });
    diagnostics_.throw_if_any();
    if (!resets_.empty()) add_resets();
    freeze_start_values(file_);
    return std::move(file_);
  }

 private:
  void add(Role role, Expression target, Expression value) {
    file_.statements.push_back({role, std::move(target), std::move(value)});
  }

  static const Variable& variable_of(const Component& component, const Element& ci) {
    return component.variable(std::string(trimmed(ci.text)), ci.span);
  }

  Expression converted(Expression value, const Variable& from, const Variable& to) {
    const std::optional<double> factor =
        files_.conversion(*from.element, from.context, *to.element, to.context);
    if (!factor && !accepts_unit_mismatch_)
      fail(to.element->span,
           fmt::format("`{}` in `{}` is connected to `{}` in `{}`, which has other dimensions", to.name,
                       to.element->attribute("units"), from.name, from.element->attribute("units")),
           "if the units are only mislabelled, --accept-unit-mismatch passes the number unchanged");
    return factor.value_or(1) == 1 ? std::move(value)
                                   : std::move(value) * make_number(to.element->span, *factor);
  }

  void add_equation(const Component& component, const Element& wrapped) {
    const Element* formula = formula_in(&wrapped);
    if (!formula || formula->name != "apply" || formula->children.size() != 3 ||
        formula->children[0].name != "eq")
      fail(wrapped.span, "expected an equation: <apply> with <eq/> and two sides");
    equations_.push_back({&component, &formula->children[1], &formula->children[2]});
  }

  // Time runs in the units of the variable that hands it to the others.
  void find_time(const Component& component, const Element& element) {
    for (const Element& child : element.children) find_time(component, child);
    const Element* bound = derivative_part(element, "bvar");
    if (!bound || !bound->child("ci")) return;
    const Variable& variable = variable_of(component, *bound->child("ci"));
    Group& group = groups_.at(variable.group);
    if (time_ && time_ != group.owner)
      fail(bound->span, fmt::format("derivatives are taken by both `{}` and `{}`, which are not connected",
                                    time_->name, variable.name));
    if (time_) return;
    group.is_defined = true;
    time_ = group.owner = *std::ranges::min_element(group.members, {}, [](const Variable* member) {
      return std::pair(member->is_inlet(), member->context.component->child("math") != nullptr);
    });
    add(Role::definition, name_of(*time_), make_name(time_->element->span, "t"));
  }

  // How fast a component's own time runs.
  Expression pace(const Variable& own_time) {
    return converted(make_number(own_time.element->span, 1), *time_, own_time);
  }

  Expression formula(const Component& component, const Element& element) {
    const auto name = [&](const std::string& identifier, const Span& span) {
      const Variable& variable = component.variable(identifier, span);
      groups_.at(variable.group).is_used = true;
      return make_name(span, variable.name);
    };
    const auto derivative = [&](const Expression& subject, const Expression& by) {
      if (!by_name_.contains(subject.name)) refuse(subject.span, "derivatives of formulas");
      const Variable& variable = *by_name_.at(subject.name);
      groups_.at(variable.group).is_differentiated = true;
      // With the factor outside the prime, the rate is that of the state itself.
      const Variable& state = owner_or_source(groups_.at(variable.group));
      return converted(make_unary(Kind::prime, subject.span, name_of(state)), state, variable) /
             pace(*by_name_.at(by.name));
    };
    return read_mathml(element, {name, derivative});
  }

  bool take_rate(const Component& component, const Element& target, const Element& value) {
    if (!derivative_part(target, "ci")) return false;
    const Variable& variable = variable_of(component, *target.child("ci"));
    Group& group = groups_.at(variable.group);
    if (group.has_rate) return false;
    formula(component, target);  // checks it, and settles the owner
    group.has_rate = true;
    const Variable& own_time = variable_of(component, *target.child("bvar")->child("ci"));
    add(Role::rate, make_name(target.span, group.owner->name),
        converted(formula(component, value) * pace(own_time), variable, *group.owner));
    return true;
  }

  Group* group_of(const Component& component, const Element& side) {
    return side.name == "ci" ? &groups_.at(variable_of(component, side).group) : nullptr;
  }

  static bool is_free(const Group* group) {
    return group && !group->is_defined && !group->has_rate && !valued_member(*group);
  }

  bool has_free_variable(const Component& component, const Element& element) {
    return is_free(group_of(component, element)) ||
           std::ranges::any_of(element.children,
                               [&](const Element& child) { return has_free_variable(component, child); });
  }

  bool define(const Component& component, const Element& target, const Element& value) {
    const Variable& variable = variable_of(component, target);
    Group& group = groups_.at(variable.group);
    group.is_defined = true;
    if (!group.owner) group.owner = &variable;
    Expression definition = converted(formula(component, value), variable, *group.owner);
    const Role role = is_number(definition) ? Role::parameter : Role::definition;
    add(role, make_name(target.span, group.owner->name), std::move(definition));
    return true;
  }

  bool as_rate(const Equation& e) { return take_rate(*e.component, *e.left, *e.right); }
  bool as_definition(const Equation& e) {
    return is_free(group_of(*e.component, *e.left)) && define(*e.component, *e.left, *e.right);
  }
  bool as_reversed(const Equation& e) {
    const Equation reversed{e.component, e.right, e.left};
    return as_rate(reversed) || as_definition(reversed);
  }
  // Files in use leave an initial value on a variable that has an equation.
  bool as_override(const Equation& e) {
    const Group* group = group_of(*e.component, *e.left);
    return group && !group->is_defined && !group->is_differentiated &&
           !has_free_variable(*e.component, *e.right) && define(*e.component, *e.left, *e.right);
  }
  bool as_constraint(const Equation& e) {
    add(Role::constraint, make_number(e.left->span, 0),
        formula(*e.component, *e.right) - formula(*e.component, *e.left));
    ++spare_constraints_;
    return true;
  }

  // The one with an initial value. An inlet should have none, and gives way if it has.
  static const Variable* valued_member(const Group& group) {
    const Variable* found = nullptr;
    for (const Variable* member : group.members) {
      if (member->element->attribute("initial_value").empty() || (found && member->is_inlet())) continue;
      if (found && !found->is_inlet() &&
          found->element->attribute("initial_value") != member->element->attribute("initial_value"))
        fail(member->element->span,
             fmt::format("`{}` and `{}` are connected but have different initial values", found->name,
                         member->name));
      found = member;
    }
    return found;
  }

  static const Variable& owner_or_source(Group& group) {
    if (!group.owner) group.owner = valued_member(group);
    if (!group.owner) group.owner = *std::ranges::min_element(group.members, {}, &Variable::is_inlet);
    return *group.owner;
  }

  Expression initial_value(const Variable& valued, const Variable& owner) {
    const std::string text = valued.element->attribute("initial_value");
    const Span& span = valued.element->span;
    if (const auto number = parse_number(text)) return converted(make_number(span, *number), valued, owner);
    const auto other = by_name_.find(valued.name.substr(0, valued.name.rfind('.') + 1) + text);
    if (other == by_name_.end())
      fail(span, fmt::format("the initial value `{}` is neither a number nor a variable", text));
    return converted(converted(make_name(span, other->first), *other->second, valued), valued, owner);
  }

  void declare(Group& group) {
    if (!group.is_defined) {
      const Variable* valued = valued_member(group);
      const Variable& owner = owner_or_source(group);
      if (valued)
        add(group.is_differentiated || group.is_reset ? Role::state : Role::parameter, name_of(owner),
            initial_value(*valued, owner));
      else if (group.is_used && !group.is_differentiated && !group.is_reset && spare_constraints_-- > 0)
        add(Role::unknown, name_of(owner), make_number(owner.element->span, 1));
      else if (group.is_used)
        fail(owner.element->span,
             fmt::format(
                 "`{}` has no {}", owner.name,
                 group.is_differentiated || group.is_reset ? "initial value" : "value and no equation"));
      else
        return;
    }
    for (const Variable* member : group.members)
      if (member != group.owner)
        add(Role::definition, name_of(*member), converted(name_of(*group.owner), *group.owner, *member));
  }

  void read_reset(const Component& component, const Element& element) {
    const auto variable = [&](std::string_view key) -> const Variable& {
      const Variable& found = component.variable(element.required(key), element.span);
      groups_.at(found.group).is_used = true;
      return found;
    };
    const auto part = [&](std::string_view name) {
      const Element* math = element.child(name) ? formula_in(element.child(name)->child("math")) : nullptr;
      if (!math) fail(element.span, fmt::format("<reset> needs a <{}> with a formula", name));
      return formula(component, *math);
    };
    const Variable& target = variable("variable");
    Group& group = groups_.at(target.group);
    if (group.is_defined)
      fail(element.span, fmt::format("`{}` cannot be reset, since an equation gives it", target.name));
    group.is_reset = true;
    element.required("order");
    resets_.push_back({&element, *element.number("order"), &target,
                       make_binary(Operator::equal, name_of(variable("test_variable")), part("test_value")),
                       part("reset_value")});
  }

  // Resets at one instant all read the values from before. Of those for one variable the lowest order counts,
  // so it fires last. Each has a second event, for a test that holds as the run starts.
  void add_resets() {
    std::ranges::stable_sort(resets_, std::greater(), &Reset::order);
    const Span& first = resets_.front().element->span;
    const Expression is_starting = make_name(first, "resets.starting"), captured = make_name(first, "new");
    for (const Reset& reset : resets_) {
      const Variable& owner = *groups_.at(reset.variable->group).owner;
      syntax::Event event{
          .span = reset.element->span,
          .name = make_name(reset.element->span, fmt::format("{}.reset.{}", reset.variable->name,
                                                             reset.element->attribute("order"))),
          .arguments = {reset.condition},
          .assignments = {{Role::assignment, name_of(owner), captured}},
          .captures = {{captured, converted(reset.value, *reset.variable, owner)}}};
      file_.events.push_back(event);
      event.name.reset();
      event.trigger = syntax::Trigger::when_initially;
      event.arguments = {make_binary(Operator::logical_and, is_starting, reset.condition)};
      file_.events.push_back(std::move(event));
    }
    add(Role::state, is_starting, make_number(first, 1));
    file_.events.push_back({.span = first,
                            .trigger = syntax::Trigger::when_initially,
                            .arguments = {is_starting},
                            .assignments = {{Role::assignment, is_starting, make_number(first, 0)}}});
  }

  cellml::Files files_;
  cellml::Network network_;
  syntax::File file_;
  bool accepts_unit_mismatch_;
  Diagnostics diagnostics_;
  std::map<size_t, Group> groups_;
  std::map<std::string, const Variable*> by_name_;
  std::vector<Equation> equations_;
  std::vector<Reset> resets_;
  int spare_constraints_ = 0;  // each can determine one variable that has no value
  const Variable* time_ = nullptr;
};

}  // namespace

syntax::File read_cellml(const Element& model, bool accepts_unit_mismatch) {
  return CellmlImporter(model, accepts_unit_mismatch).read();
}

}  // namespace odec::importers
