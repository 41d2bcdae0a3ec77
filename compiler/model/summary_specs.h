// Single summaries, such as `max(x)` and `peaks(x, 3)`.
#pragma once

#include <map>

#include "compiler/model/assemble.h"

namespace odec::model {

// One summary, or one for each element of an array.
struct SummaryArray {
  Shape shape;
  std::vector<Summary> elements;
};

// Whether it is a call of something that has a summary's name.
bool has_summary_form(const syntax::Expression& e);

// What results call one element of a value, such as `x[3]'`. `index` is into the value of `e`.
std::string column_name(Expander& expander, const syntax::Expression& e, const Index& index);

class SpecReader : Assembly {
 public:
  explicit SpecReader(const Assembly& assembly);

  // Throws SourceError, also if the spec is no single summary.
  SummaryArray read(const syntax::Summary& written);

 private:
  void read_amount(const syntax::Expression& argument, Summary& summary);
  // Returns whether the summary is about an event.
  bool read_event(const syntax::Expression& argument, Summary& summary);
  void refer_to_event(size_t number, const Span& mention, Summary& summary) const;
  std::vector<size_t> family_named(const syntax::Expression& argument) const;
  SummaryArray of_family(const syntax::Summary& written, Summary summary,
                         std::span<const size_t> family) const;
  void suggest_event(const syntax::Expression& argument, const std::string& name) const;

  std::map<std::string, size_t> event_numbers_;
};

// Adds the summaries in this order, and after them the hidden ones that their combinations need.
void add_summaries(const Assembly& assembly, std::span<const syntax::Summary> written);

}  // namespace odec::model
