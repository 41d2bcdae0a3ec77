#include "compiler/import/sbml_comp.h"

#include <fmt/format.h>

#include "compiler/import/mathml.h"
#include "compiler/import/sbml_hierarchy.h"

namespace odec::importers::sbml {
namespace {

using xml::Element;

constexpr std::string_view time_factor = "timeConversionFactor", extent_factor = "extentConversionFactor";

bool is_symbol(const Element& element, std::string_view name) {
  return element.name == "csymbol" && symbol_of(element) == name;
}

Element without_children(const Element& element) {
  return {.name = element.name, .span = element.span, .attributes = element.attributes, .text = element.text};
}

bool encloses(const Instance& outer, const Instance& inner) {
  return &outer == &inner || (inner.parent && encloses(outer, *inner.parent));
}

class Flattener {
 public:
  explicit Flattener(const Element& sbml) : hierarchy_(sbml) {}

  Element flatten() {
    const Instance& top = hierarchy_.instances().front();
    Element model = without_children(*top.definition.model);
    rename_references(model, top);
    for (const Instance& instance : hierarchy_.instances())
      if (!is_removed(instance)) copy_children(*instance.definition.model, model, {&instance});
    model.children.push_back({.name = "listOfParameters", .children = std::move(local_parameters_)});
    return model;
  }

 private:
  // Where a formula's names are looked up.
  struct Scope {
    const Instance* instance;
    std::map<std::string, Part> locals;
    bool is_function = false;  // whose only values are its arguments
  };

  bool is_removed(const Instance& instance) const {
    return instance.parent &&
           (hierarchy_.is_removed({instance.parent, instance.submodel}) || is_removed(*instance.parent));
  }

  // The factors of the submodels around an instance multiply.
  std::vector<Part> factors(const Instance& instance, std::string_view key) const {
    std::vector<Part> found;
    for (const Instance* inner = &instance; inner->parent; inner = inner->parent)
      if (const auto factor = hierarchy_.factor({inner->parent, inner->submodel}, key))
        found.push_back(*factor);
    return found;
  }

  // `operation` is "times" or "divide".
  Element scaled(Element formula, const char* operation, const std::vector<Part>& by, int depth = 0) {
    if (by.empty()) return formula;
    const Span span = formula.span;
    factors_written_ += by.size();
    if (depth > max_depth || factors_written_ > xml::max_elements)
      fail(span, "conversion factors form a cycle, or expand this model past its limits");
    Element product{.name = "apply", .span = span, .children = {{.name = "times", .span = span}}};
    for (const Part& factor : by) product.children.push_back(value_of(factor, span, depth + 1));
    Element result{.name = "apply", .span = span, .children = {{.name = operation, .span = span}}};
    result.children.push_back(std::move(formula));
    result.children.push_back(std::move(by.size() == 1 ? product.children.back() : product));
    return result;
  }

  // In the units of the model that declares it.
  Element value_of(Part part, const Span& span, int depth = 0) {
    const Survivor survivor = hierarchy_.survivor(part);
    Element value = scaled({.name = "ci", .span = span, .text = hierarchy_.name(survivor.part)}, "divide",
                           survivor.factors, depth);
    if (part.element->name != "reaction") return value;
    // Up to the model that makes a replacement, its factor takes the place of the submodels' factors.
    const Instance* outer = part.instance;
    while (!encloses(*outer, *survivor.part.instance)) outer = outer->parent;
    value = scaled(std::move(value), "divide", factors(*outer, extent_factor), depth);
    return scaled(std::move(value), "times", factors(*outer, time_factor), depth);
  }

  Part referenced(const std::string& id, const Span& span, const Scope& scope) const {
    if (scope.locals.contains(id)) return scope.locals.at(id);
    const std::optional<Part> part = hierarchy_.find(*scope.instance, id);
    if (!part) fail(span, fmt::format("`{}` is not defined", id));
    return *part;
  }

  Part referenced(const Element& ci, const Scope& scope) const {
    return referenced(std::string(trimmed(ci.text)), ci.span, scope);
  }

  Element formula(const Element& element, const Scope& scope) {
    if (element.name == "ci")
      return scope.is_function ? element : value_of(referenced(element, scope), element.span);
    if (is_symbol(element, "time")) return scaled(element, "divide", factors(*scope.instance, time_factor));
    Element result = without_children(element);
    for (const Element& child : element.children) {
      if (child.name.starts_with("annotation")) continue;
      const bool is_call = element.name == "apply" && child.name == "ci" && result.children.empty();
      result.children.push_back(is_call ? formula(child, {scope.instance}) : formula(child, scope));
    }
    if (element.name == "apply" && result.children.size() == 3 && is_symbol(result.children[0], "delay"))
      result.children[2] =
          scaled(std::move(result.children[2]), "times", factors(*scope.instance, time_factor));
    if (element.name != "apply" || element.children.size() != 2 ||
        !is_symbol(element.children[0], "rateOf") || element.children[1].name != "ci" || scope.is_function)
      return result;
    const Survivor subject = hierarchy_.survivor(referenced(element.children[1], scope));
    result.children.back() = value_of(subject.part, element.span);
    return scaled(scaled(std::move(result), "divide", subject.factors), "times",
                  factors(*scope.instance, time_factor));
  }

  // Brings the formula of `holder` from the units of its own model to those of the flat one.
  Element converted(Element value, const Element& holder, const Scope& scope) {
    for (const char* key : {"variable", "symbol"})
      if (const std::string id = holder.attribute(key); !id.empty())
        value = scaled(std::move(value), "times",
                       hierarchy_.survivor(referenced(id, holder.span, scope)).factors);
    if (holder.name == "kineticLaw")
      value = scaled(std::move(value), "times", factors(*scope.instance, extent_factor));
    if (holder.name == "kineticLaw" || holder.name == "rateRule")
      value = scaled(std::move(value), "divide", factors(*scope.instance, time_factor));
    if (holder.name == "delay")
      value = scaled(std::move(value), "times", factors(*scope.instance, time_factor));
    return value;
  }

  void rename_references(Element& element, const Instance& instance) const {
    for (const std::string_view key : {"compartment", "species", "variable", "symbol", "conversionFactor"}) {
      const std::string id = element.attribute(key);
      if (id.empty() || element.name == "reaction") continue;
      const Survivor survivor = hierarchy_.survivor(referenced(id, element.span, {&instance}));
      if (key == "conversionFactor" && !survivor.factors.empty())
        refuse(element.span, "conversion factors of species that are themselves converted");
      element.attributes[std::string(key)] = hierarchy_.name(survivor.part);
    }
  }

  // Local parameters become global ones, or they could hide what a replacement has renamed.
  Scope hoist_local_parameters(const Element& law, const Instance& instance) {
    Scope scope{&instance};
    for (const char* list_name : {"listOfLocalParameters", "listOfParameters"})
      for (const Element* parameter : list(law, list_name)) {
        const Part part{&instance, parameter};
        const bool is_replaced = hierarchy_.survivor(part).part != part;
        const bool is_kept =
            !hierarchy_.is_removed(part) && !hierarchy_.is_removed({&instance, law.child(list_name)});
        if (is_kept) local_parameters_.push_back(copy(*parameter, {&instance}));
        if (is_kept || is_replaced) scope.locals.emplace(parameter->required("id"), part);
      }
    return scope;
  }

  void require_own_factor(const Element& species, const Instance& instance) const {
    if (!species.attribute("conversionFactor").empty()) return;
    for (const Instance& other : hierarchy_.instances())
      if (const Element& model = *other.definition.model;
          (instance.parent || other.parent) && !model.attribute("conversionFactor").empty())
        refuse(model.span, "conversion factors of a whole model, together with submodels,",
               "give each species its own `conversionFactor`");
  }

  Element copy(const Element& element, const Scope& scope) {
    const Instance& instance = *scope.instance;
    Element result = without_children(element);
    if (!element.attribute("id").empty()) result.attributes["id"] = hierarchy_.name({&instance, &element});
    rename_references(result, instance);
    if (element.name == "species") require_own_factor(element, instance);
    copy_children(element, result,
                  element.name == "kineticLaw" ? hoist_local_parameters(element, instance)
                                               : Scope{&instance, {}, element.name == "functionDefinition"});
    return result;
  }

  void copy_children(const Element& from, Element& to, const Scope& scope) {
    static const std::set<std::string_view> left_out{
        "annotation",      "notes",       "message",    "listOfUnitDefinitions",  "listOfLocalParameters",
        "listOfSubmodels", "listOfPorts", "replacedBy", "listOfReplacedElements", "listOfModifiers",
        "listOfLayouts",   "listOfGroups"};
    for (const Element& child : from.children) {
      if (left_out.contains(child.name) || hierarchy_.is_removed({scope.instance, &child}) ||
          (from.name == "kineticLaw" && child.name == "listOfParameters"))
        continue;
      if (child.name != "math") {
        to.children.push_back(copy(child, scope));
      } else if (const Element* math = formula_in(&child)) {
        to.children.push_back(without_children(child));
        to.children.back().children.push_back(converted(formula(*math, scope), from, scope));
      }
    }
  }

  Hierarchy hierarchy_;
  std::vector<Element> local_parameters_;
  size_t factors_written_ = 0;
};

}  // namespace

Element flatten(const Element& sbml) { return Flattener(sbml).flatten(); }

}  // namespace odec::importers::sbml
