// SBML Levels 2 and 3, core. Everything that has a value is first gathered into a Quantity, since its role
// follows from the rules, reactions and events that mention it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/import/formats.h"
#include "compiler/import/mathml.h"
#include "compiler/import/sbml_comp.h"
#include "compiler/import/sbml_fast.h"
#include "compiler/import/sbml_files.h"

namespace odec::importers {
namespace {

using sbml::list;
using xml::Element;

// A compartment, species, parameter or stoichiometry.
struct Quantity {
  const Element* element;
  Expression name;
  std::optional<Expression> initial;  // of what `name` means in formulas
  std::optional<Expression> rule;
  std::optional<Expression> rate_rule;
  std::optional<Expression> production;  // by reactions, as an amount per time
  bool has_initial_assignment = false;
  bool is_assigned = false;  // by an event
  bool is_unknown = false;

  // For a species that formulas see as a concentration.
  const Quantity* compartment = nullptr;

  bool changes() const { return rule || rate_rule || production || is_assigned || is_unknown; }
  // When the compartment changes size, it is the amount that stays.
  bool is_kept_as_amount() const {
    return compartment && compartment->changes() && !rule && !rate_rule && !is_unknown;
  }
  Expression suffixed(std::string_view suffix) const {
    return make_name(name.span, name.name + std::string(suffix));
  }
  Expression variable() const { return is_kept_as_amount() ? suffixed(".amount") : name; }
};

const Element* math_in(const Element* parent) { return parent ? formula_in(parent->child("math")) : nullptr; }

// In our language `t` is time. SBML's identifiers have no dots, so this one is free.
std::string our_name(const std::string& id) { return id == "t" ? "model.t" : id; }

Expression global_name(const std::string& id, const Span& span) { return make_name(span, our_name(id)); }

std::optional<Expression> number_in(const Element& element, std::string_view key) {
  const std::optional<double> value = element.number(key);
  return value ? std::optional(make_number(element.span, *value)) : std::nullopt;
}

class SbmlImporter {
 public:
  explicit SbmlImporter(const Element& model) : model_(model), file_{.source = model.span.source} {}

  syntax::File read() {
    each("listOfFunctionDefinitions", &SbmlImporter::read_function);
    each("listOfCompartments", &SbmlImporter::read_compartment);
    each("listOfSpecies", &SbmlImporter::read_species);
    each("listOfParameters", &SbmlImporter::read_parameter);
    each("listOfReactions", &SbmlImporter::read_reaction);
    each("listOfInitialAssignments", &SbmlImporter::read_initial_assignment);
    each("listOfRules", &SbmlImporter::read_rule);
    each("listOfEvents", &SbmlImporter::read_event);
    each("listOfConstraints", &SbmlImporter::read_constraint);
    diagnostics_.throw_if_any();

    find_unknowns();
    for (const Quantity* quantity : order_) diagnostics_.attempt([&] { declare(*quantity); });
    diagnostics_.throw_if_any();
    capture_trigger_values();
    for (syntax::Event& event : file_.events) conserve_amounts(event);
    freeze_start_values(file_);
    if (has_delays(file_)) extend_initial_values_backwards(file_);
    for (sbml::FastReaction& reaction : fast_reactions_) convert_to_states(reaction.changes);
    sbml::equilibrate(file_, std::move(fast_reactions_));
    return std::move(file_);
  }

 private:
  void each(std::string_view list_name, void (SbmlImporter::*read_item)(const Element&)) {
    for (const Element* item : list(model_, list_name))
      diagnostics_.attempt([&] { (this->*read_item)(*item); });
  }

  Expression formula(const Element& math, const Vocabulary& vocabulary = {global_name}) {
    Expression result = read_mathml(math, vocabulary);
    collect_names(result, used_);
    return result;
  }

  void add(Role role, Expression target, Expression value) {
    file_.statements.push_back({role, std::move(target), std::move(value)});
  }

  Quantity& add_quantity(const Element& element, const std::string& id, std::optional<Expression> initial) {
    Expression name = global_name(id, element.span);
    const auto [entry, is_new] = quantities_.emplace(name.name, Quantity{&element, name, std::move(initial)});
    if (!is_new) fail(element.span, fmt::format("the id `{}` is used twice", id));
    order_.push_back(&entry->second);
    return entry->second;
  }

  Quantity& referenced(const Element& element, std::string_view key) {
    const auto found = quantities_.find(our_name(element.required(key)));
    if (found == quantities_.end())
      fail(element.span, fmt::format("`{}` is not defined", element.required(key)));
    return found->second;
  }

  void read_function(const Element& element) {
    const Element* lambda = math_in(&element);
    if (!lambda) return;
    if (lambda->name != "lambda" || lambda->children.empty())
      fail(lambda->span, "expected a <lambda> with a body");
    syntax::Function function{.name = make_name(element.span, element.required("id"))};
    for (const Element* bound : lambda->all("bvar"))
      if (const Element* ci = bound->child("ci"))
        function.parameters.push_back(read_mathml(*ci, {global_name}));
    function.body = read_mathml(lambda->children.back(), {global_name});
    file_.functions.push_back(std::move(function));
  }

  void read_compartment(const Element& element) {
    add_quantity(element, element.required("id"),
                 make_number(element.span, element.number("size").value_or(1)));
  }

  void read_parameter(const Element& element) {
    add_quantity(element, element.required("id"), number_in(element, "value"));
  }

  void read_species(const Element& element) {
    const Quantity& compartment = referenced(element, "compartment");
    const bool is_amount =
        element.flag("hasOnlySubstanceUnits") || compartment.element->number("spatialDimensions") == 0;
    std::optional<Expression> initial;
    if (const auto amount = number_in(element, "initialAmount"))
      initial = is_amount ? *amount : *amount / compartment.name;
    if (const auto density = number_in(element, "initialConcentration"))
      initial = is_amount ? *density * compartment.name : *density;
    add_quantity(element, element.required("id"), initial).compartment = is_amount ? nullptr : &compartment;
  }

  void read_reaction(const Element& reaction) {
    const Expression rate = global_name(reaction.required("id"), reaction.span);
    const Element* law = reaction.child("kineticLaw");
    if (!math_in(law)) fail(reaction.span, fmt::format("the reaction `{}` has no kinetic law", rate.name));
    std::map<std::string, std::string> locals;
    for (const char* list_name : {"listOfLocalParameters", "listOfParameters"})
      for (const Element* parameter : list(*law, list_name)) {
        const std::string id = parameter->required("id");
        add_quantity(*parameter, locals[id] = rate.name + "." + id, number_in(*parameter, "value"));
      }
    const auto local_name = [&](const std::string& id, const Span& span) {
      return global_name(locals.contains(id) ? locals.at(id) : id, span);
    };
    add(Role::definition, rate, formula(*math_in(law), {local_name}));
    const bool is_fast = reaction.flag("fast");
    if (is_fast) fast_reactions_.push_back({rate});
    for (auto& [name, net] : net_stoichiometries(reaction)) {
      Quantity& species = quantities_.at(name);
      if (species.element->flag("boundaryCondition") || species.element->flag("constant")) continue;
      if (!species.production) species.production = make_number(net.span, 0);
      const bool is_number = net.kind == Kind::number;
      if (is_number && net.number == 0) continue;
      if (is_fast) {
        fast_reactions_.back().stoichiometry[is_number ? name : rate.name] = is_number ? net.number : 1;
        fast_reactions_.back().changes.emplace(name, std::move(net));
      } else {
        add_flux(species, std::move(net), rate);
      }
    }
  }

  // By species, products minus reactants. Adding a catalyst's flux and taking it off again would round away
  // its slower terms.
  std::map<std::string, Expression> net_stoichiometries(const Element& reaction) {
    std::map<std::string, Expression> net;
    for (const bool is_product : {false, true})
      for (const Element* reference : list(reaction, is_product ? "listOfProducts" : "listOfReactants")) {
        Expression count = stoichiometry(*reference);
        const std::string& species = referenced(*reference, "species").name.name;
        Expression& sum = net.try_emplace(species, make_number(reference->span, 0)).first->second;
        if (sum.kind == Kind::number && count.kind == Kind::number)
          sum.number += is_product ? count.number : -count.number;
        else
          sum =
              make_binary(is_product ? Operator::add : Operator::subtract, std::move(sum), std::move(count));
      }
    return net;
  }

  Expression stoichiometry(const Element& reference) {
    if (const Element* math = math_in(reference.child("stoichiometryMath"))) return formula(*math);
    Expression number = make_number(reference.span, reference.number("stoichiometry").value_or(1));
    const std::string id = reference.attribute("id");
    return id.empty() ? number : add_quantity(reference, id, number).name;
  }

  static void add_flux(Quantity& species, Expression net, const Expression& rate) {
    const Operator direction = net.number < 0 ? Operator::subtract : Operator::add;
    net.number = std::abs(net.number);
    species.production = make_binary(direction, std::move(*species.production), std::move(net) * rate);
  }

  void read_initial_assignment(const Element& element) {
    if (!math_in(&element)) return;
    Quantity& quantity = referenced(element, "symbol");
    quantity.initial = formula(*math_in(&element));
    quantity.has_initial_assignment = true;
  }

  void read_rule(const Element& rule) {
    const Element* math = math_in(&rule);
    if (!math) return;
    if (rule.name == "algebraicRule") return add(Role::constraint, make_number(rule.span, 0), formula(*math));
    Quantity& quantity = referenced(rule, "variable");
    if (quantity.changes())
      fail(rule.span,
           fmt::format("`{}` is already determined by another rule or by reactions", quantity.name.name));
    (rule.name == "rateRule" ? quantity.rate_rule : quantity.rule) = formula(*math);
    if (quantity.compartment && quantity.rate_rule) ruled_concentrations_.push_back(&quantity);
  }

  void read_event(const Element& element) {
    const Element* trigger = element.child("trigger");
    if (!math_in(trigger)) return;
    syntax::Event event{.span = element.span,
                        .trigger = trigger->flag("initialValue", true) ? syntax::Trigger::when
                                                                       : syntax::Trigger::when_initially,
                        .arguments = {formula(*math_in(trigger))}};
    if (const std::string id = element.attribute("id"); !id.empty()) event.name = make_name(element.span, id);
    for (const Element* assignment : list(element, "listOfEventAssignments")) {
      if (!math_in(assignment)) continue;
      Quantity& quantity = referenced(*assignment, "variable");
      quantity.is_assigned = true;
      event.assignments.push_back(
          {Role::assignment, make_name(assignment->span, quantity.name.name), formula(*math_in(assignment))});
    }
    if (const Element* delay = math_in(element.child("delay"))) event.delay = formula(*delay);
    if (event.delay && event.delay->kind == Kind::number && event.delay->number == 0) event.delay.reset();
    if (const Element* priority = math_in(element.child("priority"))) event.priority = formula(*priority);
    event.is_cancellable = !trigger->flag("persistent", true);
    if (element.flag("useValuesFromTriggerTime", true)) reading_early_.insert(file_.events.size());
    file_.events.push_back(std::move(event));
  }

  // An event reads the values from the time of its trigger by capturing them. That is spared where nothing
  // can change them before its turn.
  void capture_trigger_values() {
    std::map<std::string, std::set<size_t>> assigners;
    for (size_t number = 0; number < file_.events.size(); ++number)
      for (const syntax::Statement& assignment : file_.events[number].assignments)
        assigners[assignment.target.name].insert(number);
    for (const auto& [name, quantity] : quantities_)
      if (quantity.compartment && quantity.compartment->is_assigned)
        assigners[name].merge(std::set(assigners.at(quantity.compartment->name.name)));
    std::vector<std::string> targets;
    for (const auto& [name, numbers] : assigners) targets.insert(targets.end(), {name, name + ".amount"});
    const std::set<std::string> changeable = dependents(file_, std::move(targets));
    const bool has_rivals =
        std::ranges::count_if(file_.events, [](const auto& e) { return !e.assignments.empty(); }) > 1;

    for (const size_t number : reading_early_) {
      syntax::Event& event = file_.events[number];
      const auto can_change = [&](const Expression& e) {
        if (e.kind != Kind::name && e.kind != Kind::prime) return false;
        if (event.delay || event.priority || !fast_reactions_.empty()) return true;
        if (!has_rivals || e.kind == Kind::prime) return has_rivals;
        const auto direct = assigners.find(e.name);
        return direct == assigners.end() ? changeable.contains(e.name)
                                         : direct->second.size() > direct->second.count(number);
      };
      for (syntax::Statement& assignment : event.assignments) {
        bool is_at_risk = false;
        for_each_node(assignment.value,
                      [&](const Expression& e) { is_at_risk = is_at_risk || can_change(e); });
        if (!is_at_risk) continue;
        const Expression captured = make_name(assignment.target.span, assignment.target.name + ".new");
        event.captures.push_back({captured, std::exchange(assignment.value, captured)});
      }
    }
  }

  // A model means nothing once one of its constraints is broken.
  void read_constraint(const Element& element) {
    if (!math_in(&element)) return;
    file_.events.push_back(
        {.span = element.span,
         .name = make_name(element.span, fmt::format("constraint.{}", ++constraints_)),
         .trigger = syntax::Trigger::when_initially,
         .arguments = {make_unary(Kind::logical_not, element.span, formula(*math_in(&element)))},
         .stops = true});
  }

  // Algebraic rules determine what may vary and has nothing else to change it.
  void find_unknowns() {
    std::set<std::string> mentioned;
    for (const syntax::Statement& statement : file_.statements)
      if (statement.role == Role::constraint) collect_names(statement.value, mentioned);
    for (auto& [name, quantity] : quantities_)
      quantity.is_unknown = mentioned.contains(name) && !quantity.changes() &&
                            !quantity.element->flag("constant", quantity.element->name != "species");
  }

  // An event assigns a concentration at the old size of the compartment, and a new size leaves amounts alone.
  void conserve_amounts(syntax::Event& event) const {
    std::map<std::string, Expression> values;
    for (const syntax::Statement& assignment : event.assignments)
      values.emplace(assignment.target.name, assignment.value);
    for (syntax::Statement& assignment : event.assignments) {
      const Quantity& species = quantities_.at(assignment.target.name);
      if (!species.is_kept_as_amount()) continue;
      assignment.target.name = species.suffixed(".amount").name;
      assignment.value = assignment.value * species.compartment->name;
    }
    for (const Quantity* species : ruled_concentrations_) {
      const Expression& size = species->compartment->name;
      if (!values.contains(size.name)) continue;
      auto own = std::ranges::find_if(event.assignments,
                                      [&](const auto& a) { return a.target.name == species->name.name; });
      if (own == event.assignments.end())
        own = event.assignments.insert(own, {Role::assignment, species->name, species->name});
      own->value = own->value * size / values.at(size.name);
    }
  }

  void declare(const Quantity& quantity) {
    const bool is_species = quantity.element->name == "species";
    if (quantity.rule) {
      add(Role::definition, quantity.name, *quantity.rule);
    } else if (quantity.is_unknown) {
      add(Role::unknown, quantity.name, quantity.initial.value_or(make_number(quantity.name.span, 1)));
    } else if (quantity.initial) {
      declare_variable(quantity);
    } else if (quantity.changes() || used_.contains(quantity.name.name)) {
      fail(quantity.name.span, fmt::format("`{}` has no value", quantity.name.name));
    } else {
      return;
    }
    if (is_species) declare_measures(quantity);
  }

  void declare_variable(const Quantity& quantity) {
    const bool as_amount = quantity.is_kept_as_amount();
    const Expression name = quantity.variable();
    add(quantity.changes() ? Role::state : Role::parameter, name,
        as_amount ? initial_amount(quantity) : *quantity.initial);
    if (quantity.rate_rule) add(Role::rate, name, *quantity.rate_rule);
    if (quantity.production) add(Role::rate, name, change_of_state(quantity, *quantity.production));
  }

  // By how much the state that holds a species changes when reactions produce this much of it.
  Expression change_of_state(const Quantity& species, Expression produced) const {
    for (const Element* holder : {species.element, &model_})
      if (const std::string factor = holder->attribute("conversionFactor"); !factor.empty()) {
        produced = produced * global_name(factor, holder->span);
        break;
      }
    return species.compartment && !species.is_kept_as_amount() ? produced / species.compartment->name
                                                               : produced;
  }

  void convert_to_states(std::map<std::string, Expression>& by_species) const {
    for (const auto& [name, produced] : std::exchange(by_species, {})) {
      const Quantity& species = quantities_.at(name);
      by_species.emplace(species.variable().name, change_of_state(species, produced));
    }
  }

  static Expression initial_amount(const Quantity& species) {
    const auto amount = number_in(*species.element, "initialAmount");
    return amount && !species.has_initial_assignment ? *amount : *species.initial * species.compartment->name;
  }

  void declare_measures(const Quantity& species) {
    const Expression size = referenced(*species.element, "compartment").name;
    const Expression amount = species.suffixed(".amount");
    if (species.is_kept_as_amount())
      add(Role::definition, species.name, amount / size);
    else
      add(Role::definition, amount, species.compartment ? species.name * size : species.name);
    add(Role::definition, species.suffixed(".concentration"),
        species.compartment ? species.name : amount / size);
  }

  const Element& model_;
  syntax::File file_;
  Diagnostics diagnostics_;
  std::map<std::string, Quantity> quantities_;
  std::vector<const Quantity*> order_;
  std::set<std::string> used_;
  std::vector<const Quantity*> ruled_concentrations_;  // the species whose concentration has a rate rule
  std::vector<sbml::FastReaction> fast_reactions_;
  std::set<size_t> reading_early_;  // the events that use the values from the time of their trigger
  int constraints_ = 0;
};

}  // namespace

syntax::File read_sbml(const Element& sbml) {
  const Element& model = sbml::supported_model(sbml);
  return model.child("listOfSubmodels") ? SbmlImporter(sbml::flatten(sbml)).read()
                                        : SbmlImporter(model).read();
}

}  // namespace odec::importers
