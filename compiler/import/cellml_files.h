// The files of a CellML model, and the units that they define.
#pragma once

#include "compiler/import/xml.h"

namespace odec::importers::cellml {

// A place in which names of units mean something.
struct Context {
  const xml::Element* model;
  const xml::Element* component = nullptr;
};

// Bounds chains of imports and of units defined by units, so that a cycle in either ends.
constexpr int max_depth = 50;

class Files {
 public:
  // The <model> of the file that an <import> names. Each file is read once.
  const xml::Element& imported_by(const xml::Element& import);

  // What a value of the variable `from` must be multiplied by to be in the units of `to`. There is none
  // between units of different dimensions.
  std::optional<double> conversion(const xml::Element& from, Context from_context, const xml::Element& to,
                                   Context to_context);

 private:
  // The power of ten is apart, so that prefixes convert exactly.
  struct Units {
    double multiplier = 1;
    double decades = 0;
    std::map<std::string, double> dimensions;
    double offset = 0;

    void multiply(const Units& factor, double exponent);
  };

  struct Definition {
    const xml::Element* units;
    const xml::Element* import;  // that holds it, or null
  };

  const Definition* definition_in(const xml::Element& parent, const std::string& name);
  std::optional<Units> find_units(const std::string& name, Context context, int depth);
  std::optional<Units> read_units(const xml::Element& units, Context context, int depth);
  static std::optional<Units> standard_units(const std::string& name);

  xml::LinkedFiles models_;
  std::map<const xml::Element*, std::map<std::string, Definition>> definitions_;
  std::map<const xml::Element*, std::optional<Units>> units_;
};

}  // namespace odec::importers::cellml
