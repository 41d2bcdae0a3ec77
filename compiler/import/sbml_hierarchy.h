// The submodels of an SBML model, and which of their elements are deleted or replaced.
#pragma once

#include <deque>

#include "compiler/import/sbml_files.h"

namespace odec::importers::sbml {

// One use of a model.
struct Instance {
  Definition definition;
  const Instance* parent = nullptr;
  const xml::Element* submodel = nullptr;  // in the parent
  std::string prefix;
  std::map<const xml::Element*, const Instance*> children;  // by their <submodel>
};

// An element of a model, in one use of that model.
struct Part {
  const Instance* instance;
  const xml::Element* element;

  auto operator<=>(const Part&) const = default;
};

// What stands for a part once all replacements are made: its value is the part's, times the factors.
struct Survivor {
  Part part;
  std::vector<Part> factors;
};

class Hierarchy {
 public:
  // These throw SourceError.
  explicit Hierarchy(const xml::Element& sbml);
  // The parameter that an attribute of `holder` names, if it has that attribute.
  std::optional<Part> factor(Part holder, std::string_view key) const;

  // Each comes before its submodels.
  const std::deque<Instance>& instances() const { return instances_; }
  std::optional<Part> find(const Instance& instance, const std::string& id) const;
  bool is_removed(Part part) const { return deleted_.contains(part) || replaced_.contains(part); }
  Survivor survivor(Part part) const;
  // The id in the flat model. A local parameter's is `REACTION.ID`.
  std::string name(Part part) const;

 private:
  struct Index {
    // By the attribute that refers to them, such as `portRef`, and its value.
    std::map<std::pair<std::string, std::string>, const xml::Element*> targets;
    std::map<const xml::Element*, const xml::Element*> reactions;  // of local parameters
    std::vector<const xml::Element*> replacing;                    // with <replacedElement> or <replacedBy>
    size_t size = 0;

    void add(const xml::Element& parent, const xml::Element* reaction);
  };

  const Instance& instantiate(Instance described, int depth);
  const Index& index_of(const Instance& instance) const { return indices_.at(instance.definition.model); }
  Part lookup(const Instance& instance, const xml::Element& reference, const std::string& key) const;
  Part resolve(const Instance& instance, const xml::Element& reference) const;
  Part resolve_within(Part submodel, const xml::Element& reference) const;
  void read_replacements(Part part);
  void replace(Part old, Part successor, std::optional<Part> factor, const Span& span);

  xml::LinkedFiles files_;
  std::deque<Instance> instances_;
  std::map<const xml::Element*, Index> indices_;  // by model
  size_t size_ = 0;
  std::set<Part> deleted_;
  std::map<Part, std::pair<Part, std::optional<Part>>> replaced_;  // to the successor and the factor
  std::map<Part, std::string> inherited_names_;
};

}  // namespace odec::importers::sbml
