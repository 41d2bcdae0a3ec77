// The files of an SBML model, and the models that they define.
#pragma once

#include "compiler/import/xml.h"

namespace odec::importers::sbml {

// Bounds chains of submodels, of external definitions and of conversion factors, so that a cycle ends.
constexpr int max_depth = 50;

// The items of a listOf… element.
std::vector<const xml::Element*> list(const xml::Element& parent, std::string_view name);

// An attribute of the package `comp`, whatever prefix the file gives it. Empty where it is missing.
std::string comp_attribute(const xml::Element& element, std::string_view key);

// The <model> of a file. Throws SourceError if the file needs a level or a package that we lack.
const xml::Element& supported_model(const xml::Element& sbml);

struct Definition {
  const xml::Element* sbml;  // the file that holds it
  const xml::Element* model;
};

// The model that the `modelRef` of an element of `sbml` names, through any external definitions.
Definition referenced_model(const xml::Element& reference, const xml::Element& sbml, xml::LinkedFiles& files);

}  // namespace odec::importers::sbml
