// The components of a CellML model, its imports included, and which of their variables are one and the same.
#pragma once

#include <deque>

#include "compiler/import/cellml_files.h"

namespace odec::importers::cellml {

struct Variable {
  std::string name;  // component.variable
  const xml::Element* element;
  Context context;
  size_t group;  // connected variables share it

  // In CellML 1, where a value comes from outside.
  bool is_inlet() const {
    return element->attribute("public_interface") == "in" || element->attribute("private_interface") == "in";
  }
};

struct Component {
  std::string name;
  Context context;
  std::map<std::string, Variable*> variables;

  // Throws SourceError at `span` if there is none.
  Variable& variable(const std::string& wanted, const Span& span) const;
};

class Network {
 public:
  // Throws SourceError.
  Network(const xml::Element& model, Files& files);

  const std::deque<Component>& components() const { return components_; }
  const std::deque<Variable>& variables() const { return variables_; }

 private:
  using Members = std::map<std::string, const Component*>;

  const Component& import_component(const xml::Element& import, const xml::Element& alias,
                                    const std::string& name, int depth);
  Members add_components(const xml::Element& model, const std::map<std::string, std::string>& names,
                         int depth);
  const Component& add_component(Context context, const std::string& name);
  void connect(const xml::Element& connection, const Members& members, bool is_whole_model);
  size_t group_of(size_t variable);

  Files& files_;
  std::deque<Component> components_;
  std::deque<Variable> variables_;
  std::set<std::string> taken_;
};

}  // namespace odec::importers::cellml
