#include "compiler/import/cellml_network.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/spelling.h"

namespace odec::importers::cellml {
namespace {

using xml::Element;

// Imports can multiply a small file's components.
constexpr size_t max_parts = 200'000;

void add_children(const Element& parent, std::multimap<std::string, std::string>& children) {
  for (const Element* child : parent.all("component_ref")) {
    if (parent.name == "component_ref")
      children.emplace(parent.required("component"), child->required("component"));
    add_children(*child, children);
  }
}

// All that `root` encapsulates, at any depth.
std::set<std::string> encapsulated_by(const std::string& root, const Element& model) {
  std::multimap<std::string, std::string> children;
  for (const Element& group : model.children) {
    const auto is_encapsulation = [](const Element* kind) {
      return kind->attribute("relationship") == "encapsulation";
    };
    if (group.name == "encapsulation" || std::ranges::any_of(group.all("relationship_ref"), is_encapsulation))
      add_children(group, children);
  }
  std::set<std::string> found;
  for (std::vector<std::string> pending{root}; !pending.empty();) {
    const auto [first, last] = children.equal_range(pending.back());
    pending.pop_back();
    for (auto child = first; child != last; ++child)
      if (found.insert(child->second).second) pending.push_back(child->second);
  }
  return found;
}

// Each <component> of a model, with the <import> that holds it or null.
std::vector<std::pair<const Element*, const Element*>> components_of(const Element& model) {
  std::vector<std::pair<const Element*, const Element*>> found;
  for (const Element* own : model.all("component")) found.emplace_back(own, nullptr);
  for (const Element* import : model.all("import"))
    for (const Element* alias : import->all("component")) found.emplace_back(alias, import);
  return found;
}

}  // namespace

Variable& Component::variable(const std::string& wanted, const Span& span) const {
  if (const auto found = variables.find(wanted); found != variables.end()) return *found->second;
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const auto& entry : variables) names.push_back(entry.first);
  fail(span,
       fmt::format("the component `{}` has no variable `{}`{}", name, wanted, did_you_mean(wanted, names)));
}

Network::Network(const Element& model, Files& files) : files_(files) {
  std::map<std::string, std::string> names;
  for (const auto& [component, import] : components_of(model)) {
    const std::string name = component->required("name");
    taken_.insert(names[name] = name);
  }
  if (names.empty()) fail(model.span, "this CellML model has no components");
  add_components(model, names, 0);
  for (size_t i = 0; i < variables_.size(); ++i) variables_[i].group = group_of(i);
}

// `names` has the components to take, and what each is to be called.
Network::Members Network::add_components(const Element& model,
                                         const std::map<std::string, std::string>& names, int depth) {
  Members members;
  for (const auto& [element, import] : components_of(model)) {
    const auto name = names.find(element->required("name"));
    if (name == names.end()) continue;
    if (members.contains(name->first))
      fail(element->span, fmt::format("two components are called `{}`", name->first));
    members[name->first] = import ? &import_component(*import, *element, name->second, depth + 1)
                                  : &add_component({&model, element}, name->second);
  }
  for (const Element* connection : model.all("connection")) connect(*connection, members, depth == 0);
  return members;
}

const Component& Network::import_component(const Element& import, const Element& alias,
                                           const std::string& name, int depth) {
  if (depth > max_depth)
    fail(alias.span, fmt::format("the component `{}` is imported in a cycle, or deeper than the limit of {}",
                                 alias.required("name"), max_depth));
  const Element& model = files_.imported_by(import);
  const std::string root = alias.required("component_ref");
  std::map<std::string, std::string> names;
  for (const std::string& inner : encapsulated_by(root, model))
    names[inner] = taken_.insert(inner).second ? inner : fmt::format("{}.{}", name, inner);
  names[root] = name;
  const Members members = add_components(model, names, depth);
  if (!members.contains(root))
    fail(alias.span, fmt::format("{} has no component `{}`", model.span.source->name, root));
  return *members.at(root);
}

const Component& Network::add_component(Context context, const std::string& name) {
  const Element& element = *context.component;
  if (const Element* reaction = element.child("reaction")) refuse(reaction->span, "CellML reactions");
  const std::vector<const Element*> declarations = element.all("variable");
  if (variables_.size() + declarations.size() + components_.size() >= max_parts)
    fail(element.span,
         fmt::format("the model has more than the limit of {} components and variables", max_parts));
  Component& component = components_.emplace_back(name, context);
  for (const Element* declaration : declarations) {
    const std::string own = declaration->required("name");
    variables_.push_back({fmt::format("{}.{}", name, own), declaration, context, variables_.size()});
    if (!component.variables.emplace(own, &variables_.back()).second)
      fail(declaration->span, fmt::format("the component `{}` has two variables called `{}`", name, own));
  }
  return component;
}

void Network::connect(const Element& connection, const Members& members, bool is_whole_model) {
  const Element& ends = connection.child("map_components") ? *connection.child("map_components") : connection;
  const std::string first = ends.required("component_1"), second = ends.required("component_2");
  for (const std::string& name : {first, second}) {
    if (members.contains(name)) continue;
    if (is_whole_model) fail(ends.span, fmt::format("there is no component `{}`", name));
    return;
  }
  for (const Element* pair : connection.all("map_variables")) {
    const size_t a = group_of(members.at(first)->variable(pair->required("variable_1"), pair->span).group);
    const size_t b = group_of(members.at(second)->variable(pair->required("variable_2"), pair->span).group);
    variables_[std::max(a, b)].group = std::min(a, b);
  }
}

// Until all connections are made, `group` is the parent in a union-find forest.
size_t Network::group_of(size_t variable) {
  while (variables_[variable].group != variable)
    variable = variables_[variable].group = variables_[variables_[variable].group].group;
  return variable;
}

}  // namespace odec::importers::cellml
