// An XML file as a tree that remembers where each element stood.
#pragma once

#include <map>

#include "compiler/import/formulas.h"
#include "compiler/syntax/parse.h"

namespace odec::importers::xml {

constexpr size_t max_elements = 1'000'000;

struct Element {
  std::string name;  // without its prefix
  Span span;         // of the start tag
  std::map<std::string, std::string, std::less<>> attributes;
  std::vector<Element> children;
  std::string text;  // with a space in the place of each child

  // Empty where the attribute is missing.
  std::string attribute(std::string_view key) const;
  // These throw SourceError.
  std::string required(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  bool flag(std::string_view key, bool fallback = false) const;

  const Element* child(std::string_view wanted) const;
  std::vector<const Element*> all(std::string_view wanted) const;
};

// Throws SourceError. It reads no other file and accepts no entity declarations.
Element parse(const syntax::SourcePtr& source);

// The files that a model refers to. Each is read once.
class LinkedFiles {
 public:
  // `link` is relative to the file of `mention`. Throws SourceError.
  const Element& root(const std::string& link, const Span& mention);

 private:
  std::map<std::filesystem::path, Element> roots_;
};

}  // namespace odec::importers::xml
