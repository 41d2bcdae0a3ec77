#include "compiler/import/sbml_hierarchy.h"

#include <fmt/format.h>

namespace odec::importers::sbml {

using xml::Element;

void Hierarchy::Index::add(const Element& parent, const Element* reaction) {
  for (const Element& element : parent.children) {
    ++size;
    if (element.name == "annotation" || element.name == "notes") continue;
    if (reaction && (element.name == "localParameter" || element.name == "parameter"))
      reactions[&element] = reaction;
    else if (const std::string id = comp_attribute(element, "id"); !id.empty())
      targets[{element.name == "port"             ? "portRef"
               : element.name == "unitDefinition" ? "unitRef"
                                                  : "idRef",
               id}] = &element;
    if (const std::string id = element.attribute("metaid"); !id.empty())
      targets[{"metaIdRef", id}] = &element;
    if (element.child("listOfReplacedElements") || element.child("replacedBy")) replacing.push_back(&element);
    add(element, element.name == "reaction" ? &element : reaction);
  }
}

Hierarchy::Hierarchy(const Element& sbml) { instantiate({.definition = {&sbml, &supported_model(sbml)}}, 0); }

// A model's own deletions and replacements come after those within its submodels.
const Instance& Hierarchy::instantiate(Instance described, int depth) {
  Instance& instance = instances_.emplace_back(std::move(described));
  const Element& model = *instance.definition.model;
  if (!indices_.contains(&model)) indices_[&model].add(model, nullptr);
  size_ += index_of(instance).size;
  if (size_ > xml::max_elements)
    fail(model.span,
         fmt::format("submodels expand this model past the limit of {} elements", xml::max_elements));
  for (const Element* submodel : list(model, "listOfSubmodels")) {
    if (depth == max_depth)
      fail(submodel->span,
           fmt::format("submodels form a cycle, or lie deeper than the limit of {}", max_depth));
    const std::string id = comp_attribute(*submodel, "id");
    if (find(instance, id) != Part{&instance, submodel})
      fail(submodel->span, "a submodel needs an id of its own");
    instance.children[submodel] =
        &instantiate({referenced_model(*submodel, *instance.definition.sbml, files_), &instance, submodel,
                      instance.prefix + id + "__"},
                     depth + 1);
    for (const Element* deletion : list(*submodel, "listOfDeletions"))
      deleted_.insert(survivor(resolve_within({&instance, submodel}, *deletion)).part);
  }
  for (const Element* element : index_of(instance).replacing) read_replacements({&instance, element});
  return instance;
}

std::optional<Part> Hierarchy::find(const Instance& instance, const std::string& id) const {
  const auto& targets = index_of(instance).targets;
  const auto found = targets.find({"idRef", id});
  return found == targets.end() ? std::nullopt : std::optional(Part{&instance, found->second});
}

Part Hierarchy::lookup(const Instance& instance, const Element& reference, const std::string& key) const {
  const auto& targets = index_of(instance).targets;
  const std::string id = comp_attribute(reference, key);
  const bool is_special = key == "portRef" || key == "unitRef" || key == "metaIdRef";
  const auto found = targets.find({is_special ? key : "idRef", id});
  if (found == targets.end())
    fail(reference.span, id.empty() ? fmt::format("<{}> needs the attribute `{}`", reference.name, key)
                                    : fmt::format("the {} `{}` names nothing in the model `{}`", key, id,
                                                  instance.definition.model->attribute("id")));
  return {&instance, found->second};
}

std::optional<Part> Hierarchy::factor(Part holder, std::string_view key) const {
  if (comp_attribute(*holder.element, key).empty()) return std::nullopt;
  return lookup(*holder.instance, *holder.element, std::string(key));
}

Part Hierarchy::resolve(const Instance& instance, const Element& reference) const {
  std::string key = "idRef";
  for (const char* other : {"portRef", "unitRef", "metaIdRef"})
    if (!comp_attribute(reference, other).empty()) key = other;
  if (key == "portRef" && reference.name == "port") fail(reference.span, "a port cannot refer to a port");
  Part part = lookup(instance, reference, key);
  if (key == "portRef") part = resolve(instance, *part.element);
  // The specification also allows its own earlier spelling.
  for (const char* spelling : {"sBaseRef", "sbaseRef"})
    if (const Element* inner = reference.child(spelling)) return resolve_within(part, *inner);
  return part;
}

Part Hierarchy::resolve_within(Part submodel, const Element& reference) const {
  const auto found = submodel.instance->children.find(submodel.element);
  if (found == submodel.instance->children.end())
    fail(reference.span,
         fmt::format("this looks into a <{}>, which is not a submodel", submodel.element->name));
  return resolve(*found->second, reference);
}

void Hierarchy::read_replacements(Part part) {
  const auto target = [&](const Element& reference) {
    return resolve_within(lookup(*part.instance, reference, "submodelRef"), reference);
  };
  // To replace a deletion only records what took the deleted element's place.
  for (const Element* reference : list(*part.element, "listOfReplacedElements"))
    if (comp_attribute(*reference, "deletion").empty())
      replace(target(*reference), part, factor({part.instance, reference}, "conversionFactor"),
              reference->span);
  if (const Element* reference = part.element->child("replacedBy")) {
    const Part successor = target(*reference);
    const Survivor heir = survivor(successor);
    if (!heir.factors.empty()) refuse(reference->span, "replacements by an element that is itself converted");
    if (!part.element->attribute("id").empty()) inherited_names_[heir.part] = name(part);
    replace(part, successor, std::nullopt, reference->span);
  }
}

void Hierarchy::replace(Part old, Part successor, std::optional<Part> factor, const Span& span) {
  const Survivor from = survivor(old), to = survivor(successor);
  const bool is_done = from.part == to.part;
  if (!from.factors.empty() || (is_done && (factor || !to.factors.empty())))
    refuse(span, "second replacements of an element with a conversion factor");
  if (!is_done) replaced_.emplace(from.part, std::pair(successor, factor));
}

Survivor Hierarchy::survivor(Part part) const {
  Survivor result{part};
  for (auto link = replaced_.find(part); link != replaced_.end(); link = replaced_.find(result.part)) {
    const auto& [successor, factor] = link->second;
    result.part = successor;
    if (factor) result.factors.push_back(*factor);
  }
  return result;
}

std::string Hierarchy::name(Part part) const {
  if (inherited_names_.contains(part)) return inherited_names_.at(part);
  const auto& reactions = index_of(*part.instance).reactions;
  const std::string id = part.element->required("id");
  return reactions.contains(part.element) ? name({part.instance, reactions.at(part.element)}) + "." + id
                                          : part.instance->prefix + id;
}

}  // namespace odec::importers::sbml
