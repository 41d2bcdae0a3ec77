#include "compiler/import/sbml_files.h"

#include <fmt/format.h>

#include <algorithm>

namespace odec::importers::sbml {
namespace {

using xml::Element;

// Whether anything within `parent` belongs to the package with this prefix and address.
bool uses_package(const Element& parent, const std::string& prefix, const std::string& address) {
  return std::ranges::any_of(parent.children, [&](const Element& element) {
    const auto is_of_package = [&](const auto& attribute) {
      return attribute.first.starts_with(prefix + ":") ||
             (attribute.first.starts_with("xmlns") && attribute.second == address);
    };
    return element.name != "annotation" &&
           (element.span.text().starts_with("<" + prefix + ":") ||
            std::ranges::any_of(element.attributes, is_of_package) || uses_package(element, prefix, address));
  });
}

const Element* definition_in(const Element& sbml, const std::string& id) {
  std::vector<const Element*> definitions = list(sbml, "listOfModelDefinitions");
  for (const Element* external : list(sbml, "listOfExternalModelDefinitions"))
    definitions.push_back(external);
  definitions.push_back(sbml.child("model"));
  for (const Element* definition : definitions)
    if (definition && comp_attribute(*definition, "id") == id) return definition;
  return nullptr;
}

}  // namespace

std::vector<const Element*> list(const Element& parent, std::string_view name) {
  std::vector<const Element*> items;
  for (const Element* holder : parent.all(name))
    for (const Element& item : holder->children)
      if (item.name != "notes" && item.name != "annotation") items.push_back(&item);
  return items;
}

std::string comp_attribute(const Element& element, std::string_view key) {
  for (const auto& [written, value] : element.attributes)
    if (std::string_view(written).substr(written.find(':') + 1) == key) return element.attribute(written);
  return "";
}

const Element& supported_model(const Element& sbml) {
  const std::string level = sbml.required("level");
  if (level != "2" && level != "3")
    fail(sbml.span, fmt::format("SBML Level {} is not supported", level), "convert it to Level 2 or 3");
  for (const auto& [key, value] : sbml.attributes) {
    const std::string prefix = key.substr(0, key.find(':'));
    const std::string address = sbml.attribute("xmlns:" + prefix);
    if (address.ends_with("/comp/version1")) continue;
    if (key.ends_with(":required") && (sbml.flag(key) || prefix == "fbc") &&
        uses_package(sbml, prefix, address))
      fail(sbml.span, fmt::format("the SBML package `{}` is not supported", prefix));
  }
  if (!sbml.child("model")) fail(sbml.span, "this SBML file has no <model>");
  return *sbml.child("model");
}

Definition referenced_model(const Element& reference, const Element& sbml, xml::LinkedFiles& files) {
  Definition found{&sbml, &reference};
  for (int depth = 0; depth <= max_depth; ++depth) {
    const Element& link = *found.model;
    const std::string id = comp_attribute(link, "modelRef");
    if (link.name == "externalModelDefinition") {
      const std::string source = comp_attribute(link, "source");
      const bool is_path = source.starts_with("file:") && !source.starts_with("file://");
      found.sbml = &files.root(is_path ? source.substr(source.find(':') + 1) : source, link.span);
      if (found.sbml->name != "sbml") fail(link.span, fmt::format("`{}` is not an SBML file", source));
      const Element& main = supported_model(*found.sbml);
      if (id.empty()) return {found.sbml, &main};
    }
    if (id.empty()) fail(link.span, "<submodel> needs the attribute `modelRef`");
    found.model = definition_in(*found.sbml, id);
    if (!found.model) fail(link.span, fmt::format("the model `{}` is not defined", id));
    if (found.model->name != "externalModelDefinition") return found;
  }
  fail(reference.span,
       fmt::format("external models form a cycle, or lie deeper than the limit of {}", max_depth));
}

}  // namespace odec::importers::sbml
