// What a job records, and when.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/model/assemble.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;

constexpr std::int64_t max_peaks = 10'000;

struct SummaryForm {
  std::string_view name;
  size_t arity;
  std::string_view arguments;
};

// In the order of SummaryKind.
constexpr SummaryForm summary_forms[] = {{"mean", 1, "e"},
                                         {"std", 1, "e"},
                                         {"rms", 1, "e"},
                                         {"integral", 1, "e"},
                                         {"min", 1, "e"},
                                         {"max", 1, "e"},
                                         {"time_of_min", 1, "e"},
                                         {"time_of_max", 1, "e"},
                                         {"peaks", 2, "e, n"},
                                         {"troughs", 2, "e, n"},
                                         {"count", 1, "c"},
                                         {"first", 1, "c"},
                                         {"last", 1, "c"},
                                         {"period", 1, "c"},
                                         {"time_in", 1, "c"},
                                         {"apd", 2, "e, fraction"},
                                         {"distance", 2, "e, \"data.csv\""},
                                         {"lyapunov", 0, ""}};
static_assert(std::size(summary_forms) == static_cast<size_t>(SummaryKind::lyapunov) + 1);

bool takes_condition(SummaryKind kind) { return summary_forms[static_cast<size_t>(kind)].arguments == "c"; }

SummaryKind summary_kind(const Expression& spec) {
  const auto* form = std::ranges::find(summary_forms, spec.name, &SummaryForm::name);
  if (spec.kind == Kind::call && form != std::end(summary_forms)) {
    if (spec.operands.size() != form->arity)
      fail(spec.span, fmt::format("this summary is written `{}({})`", form->name, form->arguments));
    return static_cast<SummaryKind>(form - summary_forms);
  }
  std::vector<std::string> kinds;
  for (const SummaryForm& known : summary_forms) kinds.emplace_back(known.name);
  if (spec.kind != Kind::call) fail(spec.span, "expected a summary such as `mean(x)` or `count(x > 0)`");
  const auto nearest = nearest_name(spec.name, kinds);
  fail(spec.span, fmt::format("there is no summary `{}`", spec.name),
       nearest ? fmt::format("did you mean `{}`?", *nearest) : "there are " + quoted_list(kinds));
}

syntax::SourcePtr flag_source(std::string flag, std::string_view text) {
  return syntax::decode({std::move(flag), std::string(trimmed(text))});
}

class Outputs : Assembly {
 public:
  explicit Outputs(const Assembly& assembly) : Assembly(assembly) {
    for (size_t i = 0; i < model.events.size(); ++i) event_numbers_[model.events[i].name] = i;
  }

  void save(const syntax::SourcePtr& item) {
    // Names that need backticks in a model can do without them here.
    const Span whole{item, 0, static_cast<std::uint32_t>(item->text.size())};
    const Expression e = names.find_variable(item->text, whole) ? syntax::make_name(whole, item->text)
                                                                : syntax::parse_expression(item);
    for (NamedExpr& column : columns(e))
      if (column.name != "t" && saved_names_.insert(column.name).second)
        model.saved.push_back(std::move(column));
  }

  void add_summary(const syntax::Summary& written) {
    const Expression& spec = written.spec;
    Summary summary{.name = written.name ? written.name->name : std::string(spec.span.text()),
                    .span = written.name ? written.name->span : spec.span,
                    .kind = summary_kind(spec)};
    if (spec.operands.size() == 2) read_second_argument(spec.operands[1], summary);
    if (spec.operands.empty() || read_event(spec.operands[0], summary)) return add(summary);

    const Expression& argument = spec.operands[0];
    const Value subjects = checked(argument);
    const std::string name = summary.name;
    if (!subjects.shape.is_scalar()) summary.array = {name, subjects.shape.extents()};
    for (size_t i = 0; i < subjects.items.size(); ++i) {
      summary.subject = takes_condition(summary.kind) ? as_condition(subjects.items[i]) : subjects.items[i];
      summary.name = element_name(name, subjects.shape.index_at(i));
      // max(x) of an array makes max(x[1]), max(x[2]) and so on.
      if (!written.name && !subjects.shape.is_scalar())
        summary.name =
            std::string(name).replace(argument.span.begin - spec.span.begin, argument.span.text().size(),
                                      column_name(argument, subjects.shape.index_at(i)));
      add(summary);
    }
  }

  Expr schedule_entry(const std::string& flag, const std::string& text,
                      const std::optional<Expression>& fallback) {
    if (text.empty() && !fallback) return {};
    const Expression e = text.empty() ? *fallback : syntax::parse_expression(flag_source(flag, text));
    const Value value = checked(e);
    check_same_size(value, {}, e.span);
    return value.at(0);
  }

 private:
  Value checked(const Expression& e) {
    names.check(e);
    return expander.expand(e);
  }

  static std::string array_name(const Expression& e) {
    if (e.kind == Kind::prime) return array_name(e.operands[0]) + "'";
    return e.kind == Kind::name || e.kind == Kind::index ? e.name : std::string(e.span.text());
  }

  // `index` is into the value of `e`.
  std::string column_name(const Expression& e, const Index& index) {
    if (e.kind == Kind::name) return element_name(e.name, index);
    if (e.kind == Kind::prime) return column_name(e.operands[0], index) + "'";
    if (e.kind != Kind::index) return element_name(e.span.text(), index);
    Index full;
    auto next = index.begin();
    for (const Expression& subscript : e.operands)
      full.push_back(subscript.kind == Kind::range ? *next++ : expander.integer(subscript));
    return element_name(e.name, full);
  }

  std::vector<NamedExpr> columns(const Expression& e) {
    const Value value = checked(e);
    std::vector<NamedExpr> result;
    result.reserve(value.items.size());
    const bool is_formula = e.kind != Kind::name && e.kind != Kind::index && e.kind != Kind::prime;
    if (is_formula && value.shape.is_scalar()) return {{e.span.source->text, value.at(0)}};
    const bool is_element = e.kind == Kind::index || !value.shape.is_scalar();
    const ParentArray array{is_element ? array_name(e) : "", value.shape.extents()};
    for (size_t i = 0; i < value.items.size(); ++i)
      result.push_back({column_name(e, value.shape.index_at(i)), value.items[i], array});
    return result;
  }

  void read_second_argument(const Expression& argument, Summary& summary) {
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
    if (summary.amount < 1 || summary.amount > max_peaks)
      fail(argument.span, fmt::format("the number of extremes must be from 1 to {}", max_peaks));
  }

  // Returns whether the summary is about an event.
  bool read_event(const Expression& argument, Summary& summary) {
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
    if (summary.kind != SummaryKind::time_in) {
      summary.event = found->second;
      return true;
    }
    summary.subject = model.events[found->second].condition;
    if (!summary.subject)
      fail(argument.span, fmt::format("`{}` has no condition that could hold for a time", name));
    return true;
  }

  void suggest_event(const Expression& argument, const std::string& name) const {
    if (names.find_variable(argument.name, argument.span)) return;
    std::vector<std::string> events;
    for (const Event& event : model.events)
      if (!event.name.empty()) events.push_back(event.name);
    const auto nearest = event_numbers_.contains(name + "[1]") ? name + "[1]" : nearest_name(name, events);
    if (nearest)
      fail(argument.span, fmt::format("there is no event `{}`", name),
           fmt::format("did you mean `{}`?", *nearest));
  }

  void add(const Summary& summary) {
    const auto [entry, is_new] = summary_numbers_.emplace(summary.name, model.summaries.size());
    if (is_new) return model.summaries.push_back(summary);
    throw SourceError({.span = summary.span,
                       .message = fmt::format("two summaries are called `{}`", summary.name),
                       .notes = {{model.summaries[entry->second].span, "the other is here"}}});
  }

  std::map<std::string, size_t> event_numbers_;
  std::map<std::string, size_t> summary_numbers_;
  std::set<std::string> saved_names_;
};

}  // namespace

std::string_view summary_name(SummaryKind kind) { return summary_forms[static_cast<size_t>(kind)].name; }

void add_outputs(const Assembly& assembly, const Request& request) {
  Outputs outputs(assembly);
  Model& model = assembly.model;
  Diagnostics& diagnostics = assembly.diagnostics;
  if (request.save.empty())
    for (const State& state : model.states) model.saved.push_back({state.name, state.symbol, state.array});
  for (const std::string& list : request.save)
    for (const std::string& item : split_list(list))
      if (!trimmed(item).empty()) diagnostics.attempt([&] { outputs.save(flag_source("--save", item)); });

  for (const syntax::File& file : assembly.names.files())
    for (const syntax::Summary& summary : file.summaries)
      diagnostics.attempt([&] { outputs.add_summary(summary); });
  for (const std::string& text : request.summaries)
    diagnostics.attempt([&] { outputs.add_summary(syntax::parse_summary(flag_source("--summary", text))); });

  const syntax::File& main = assembly.names.files().front();
  Schedule& schedule = model.schedule;
  diagnostics.attempt([&] { schedule.start = outputs.schedule_entry("--start", request.start, main.start); });
  diagnostics.attempt([&] { schedule.warmup = outputs.schedule_entry("--warmup", request.warmup, {}); });
  diagnostics.attempt(
      [&] { schedule.duration = outputs.schedule_entry("--duration", request.duration, main.duration); });
}

}  // namespace odec::model
