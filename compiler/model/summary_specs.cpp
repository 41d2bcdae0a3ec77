#include "compiler/model/summary_specs.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/spelling.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;

constexpr std::int64_t max_peaks = 10'000, max_exponents = 1000;

struct SummaryForm {
  SummaryKind kind;
  std::string_view name;
  size_t arity;
  std::string_view arguments;
};

constexpr SummaryForm summary_forms[] = {{SummaryKind::mean, "mean", 1, "e"},
                                         {SummaryKind::std, "std", 1, "e"},
                                         {SummaryKind::rms, "rms", 1, "e"},
                                         {SummaryKind::integral, "integral", 1, "e"},
                                         {SummaryKind::min, "min", 1, "e"},
                                         {SummaryKind::max, "max", 1, "e"},
                                         {SummaryKind::time_of_min, "time_of_min", 1, "e"},
                                         {SummaryKind::time_of_max, "time_of_max", 1, "e"},
                                         {SummaryKind::peaks, "peaks", 2, "e, n"},
                                         {SummaryKind::troughs, "troughs", 2, "e, n"},
                                         {SummaryKind::periodicity, "periodicity", 1, "e"},
                                         {SummaryKind::count, "count", 1, "c"},
                                         {SummaryKind::first, "first", 1, "c"},
                                         {SummaryKind::last, "last", 1, "c"},
                                         {SummaryKind::period, "period", 1, "c"},
                                         {SummaryKind::time_in, "time_in", 1, "c"},
                                         {SummaryKind::apd, "apd", 2, "e, fraction"},
                                         {SummaryKind::distance, "distance", 2, "e, \"data.csv\""},
                                         {SummaryKind::lyapunov, "lyapunov", 1, "k"}};

const SummaryForm& form_of(SummaryKind kind) {
  return *std::ranges::find(summary_forms, kind, &SummaryForm::kind);
}

bool takes_condition(SummaryKind kind) { return form_of(kind).arguments == "c"; }

SummaryKind summary_kind(const Expression& spec) {
  if (has_summary_form(spec)) {
    const SummaryForm& form = *std::ranges::find(summary_forms, spec.name, &SummaryForm::name);
    const bool is_plain_lyapunov = form.kind == SummaryKind::lyapunov && spec.operands.empty();
    if (spec.operands.size() != form.arity && !is_plain_lyapunov)
      fail(spec.span, fmt::format("this summary is written `{}({})`", form.name, form.arguments));
    return form.kind;
  }
  std::vector<std::string> kinds;
  for (const SummaryForm& known : summary_forms) kinds.emplace_back(known.name);
  if (spec.kind != Kind::call) fail(spec.span, "expected a summary such as `mean(x)` or `count(x > 0)`");
  const auto nearest = nearest_name(spec.name, kinds);
  fail(spec.span, fmt::format("there is no summary `{}`", spec.name),
       nearest ? fmt::format("did you mean `{}`?", *nearest) : "there are " + quoted_list(kinds));
}

}  // namespace

std::string_view summary_name(SummaryKind kind) { return form_of(kind).name; }

bool has_summary_form(const Expression& e) {
  return e.kind == Kind::call && std::ranges::contains(summary_forms, e.name, &SummaryForm::name);
}

std::vector<std::string> value_names(const Summary& summary) {
  if (!summary.has_several_values()) return {summary.name};
  std::vector<std::string> names;
  const auto add_array = [&](std::string_view part) {
    for (int k = 1; k <= summary.amount; ++k) names.push_back(fmt::format("{}{}[{}]", summary.name, part, k));
  };
  if (summary.kind == SummaryKind::lyapunov) {
    add_array("");
    return names;
  }
  add_array(".time");
  add_array(".value");
  names.push_back(summary.name + ".count");
  return names;
}

std::string column_name(Expander& expander, const Expression& e, const Index& index) {
  if (e.kind == Kind::name) return element_name(e.name, index);
  if (e.kind == Kind::prime) return column_name(expander, e.operands[0], index) + "'";
  if (e.kind != Kind::index) return element_name(e.span.text(), index);
  Index full;
  auto next = index.begin();
  for (const Expression& subscript : e.operands)
    full.push_back(subscript.kind == Kind::range ? *next++ : expander.integer(subscript));
  return element_name(e.name, full);
}

SpecReader::SpecReader(const Assembly& assembly) : Assembly(assembly) {
  for (size_t i = 0; i < model.events.size(); ++i) event_numbers_[model.events[i].name] = i;
}

SummaryArray SpecReader::read(const syntax::Summary& written) {
  const Expression& spec = written.spec;
  Summary summary{.name = written.name ? written.name->name : std::string(spec.span.text()),
                  .span = written.name ? written.name->span : spec.span,
                  .kind = summary_kind(spec)};
  const bool has_subject = summary.kind != SummaryKind::lyapunov;
  if (spec.operands.size() > (has_subject ? 1 : 0)) read_amount(spec.operands.back(), summary);
  if (!has_subject || (family_named(spec.operands[0]).empty() && read_event(spec.operands[0], summary)))
    return {{}, {summary}};

  const Expression& argument = spec.operands[0];
  if (const std::vector<size_t> family = family_named(argument);
      takes_condition(summary.kind) && !family.empty())
    return of_family(written, summary, family);
  names.check(argument);
  const Value subjects = expander.expand(argument);
  const std::string name = summary.name;
  if (!subjects.shape.is_scalar()) summary.array = {name, subjects.shape.extents()};
  SummaryArray result{subjects.shape};
  for (size_t i = 0; i < subjects.items.size(); ++i) {
    summary.subject = takes_condition(summary.kind) ? as_condition(subjects.items[i]) : subjects.items[i];
    summary.name = element_name(name, subjects.shape.index_at(i));
    // max(x) of an array makes max(x[1]), max(x[2]) and so on.
    if (!written.name && !subjects.shape.is_scalar())
      summary.name =
          std::string(name).replace(argument.span.begin - spec.span.begin, argument.span.text().size(),
                                    column_name(expander, argument, subjects.shape.index_at(i)));
    result.elements.push_back(summary);
  }
  return result;
}

void SpecReader::read_amount(const Expression& argument, Summary& summary) {
  if (summary.kind == SummaryKind::distance) {
    if (argument.kind != Kind::text) fail(argument.span, "expected the name of a file, in quotes");
    summary.data_file = path_beside(argument.span, argument.name);
    return;
  }
  names.check(argument);
  if (summary.kind == SummaryKind::apd) {
    summary.amount = expander.constant(argument);
    if (const bool is_fraction = summary.amount > 0 && summary.amount <= 1; !is_fraction)
      fail(argument.span, "the fraction must be above 0 and at most 1", "write 0.9 for APD90");
    return;
  }
  summary.amount = expander.integer(argument);
  const auto [what, most] = summary.kind == SummaryKind::lyapunov ? std::pair("exponents", max_exponents)
                                                                  : std::pair("extremes", max_peaks);
  if (summary.amount < 1 || summary.amount > most)
    fail(argument.span, fmt::format("the number of {} must be from 1 to {}", what, most));
}

bool SpecReader::read_event(const Expression& argument, Summary& summary) {
  if (!takes_condition(summary.kind) || (argument.kind != Kind::name && argument.kind != Kind::index))
    return false;
  Index index;
  for (const Expression& subscript : argument.operands) {
    if (subscript.kind == Kind::range) return false;
    names.check(subscript);
    index.push_back(expander.integer(subscript));
  }
  const std::string name = element_name(argument.name, index);
  const auto found = event_numbers_.find(name);
  if (found == event_numbers_.end()) {
    suggest_event(argument, name);
    return false;
  }
  refer_to_event(found->second, argument.span, summary);
  return true;
}

void SpecReader::refer_to_event(size_t number, const Span& mention, Summary& summary) const {
  if (summary.kind != SummaryKind::time_in) {
    summary.event = number;
    return;
  }
  summary.subject = model.events[number].condition;
  if (!summary.subject)
    fail(mention, fmt::format("`{}` has no condition that could hold for a time", model.events[number].name));
}

// A variable of that name comes first.
std::vector<size_t> SpecReader::family_named(const Expression& argument) const {
  std::vector<size_t> family;
  if (argument.kind != Kind::name || names.find_variable(argument.name, argument.span)) return family;
  for (size_t i = 0; i < model.events.size(); ++i)
    if (const Event& event = model.events[i];
        !event.index.empty() && event.name == element_name(argument.name, event.index))
      family.push_back(i);
  return family;
}

SummaryArray SpecReader::of_family(const syntax::Summary& written, Summary summary,
                                   std::span<const size_t> family) const {
  const Index &first = model.events[family.front()].index, &last = model.events[family.back()].index;
  SummaryArray result;
  for (size_t d = 0; d < std::min(first.size(), last.size()); ++d)
    result.shape.ranges.push_back({first[d], last[d]});
  bool is_box = result.shape.size() == family.size();
  for (size_t i = 0; is_box && i < family.size(); ++i)
    is_box = model.events[family[i]].index == result.shape.index_at(i);
  if (!is_box) result.shape = {{{1, std::ssize(family)}}};

  const std::string name = summary.name;
  summary.array = {name, result.shape.extents()};
  for (const size_t number : family) {
    const Event& event = model.events[number];
    refer_to_event(number, written.spec.operands[0].span, summary);
    summary.name =
        written.name ? element_name(name, event.index) : fmt::format("{}({})", written.spec.name, event.name);
    result.elements.push_back(summary);
  }
  return result;
}

void SpecReader::suggest_event(const Expression& argument, const std::string& name) const {
  if (names.find_variable(argument.name, argument.span)) return;
  std::vector<std::string> events;
  for (const Event& event : model.events)
    if (!event.name.empty()) events.push_back(event.name);
  const auto nearest = event_numbers_.contains(name + "[1]") ? name + "[1]" : nearest_name(name, events);
  if (nearest)
    fail(argument.span, fmt::format("there is no event `{}`", name),
         fmt::format("did you mean `{}`?", *nearest));
}

}  // namespace odec::model
