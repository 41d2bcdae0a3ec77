// What a job records, and when.
#include <fmt/format.h>

#include <map>

#include "compiler/model/summary_specs.h"
#include "compiler/support/text.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;

syntax::SourcePtr flag_source(std::string flag, std::string_view text) {
  return syntax::decode({std::move(flag), std::string(trimmed(text))});
}

class Outputs : Assembly {
 public:
  explicit Outputs(const Assembly& assembly) : Assembly(assembly) {}

  void save(const syntax::SourcePtr& item) {
    // Names that need backticks in a model can do without them here.
    const Span whole{item, 0, static_cast<std::uint32_t>(item->text.size())};
    const auto [name, e] = names.find_variable(item->text, whole)
                               ? syntax::Summary{{}, syntax::make_name(whole, item->text)}
                               : syntax::parse_summary(item);
    for (NamedExpr& column : name ? named_columns(*name, e) : columns(e)) {
      const auto [known, is_new] = saved_.emplace(column.name, column.value);
      if (known->second != column.value)
        fail(whole, fmt::format("two saved values are called `{}`", column.name));
      if (is_new && column.name != "t") model.saved.push_back(std::move(column));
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

  std::vector<NamedExpr> columns(const Expression& e) {
    const Value value = checked(e);
    std::vector<NamedExpr> result;
    result.reserve(value.items.size());
    const bool is_formula = e.kind != Kind::name && e.kind != Kind::index && e.kind != Kind::prime;
    if (is_formula && value.shape.is_scalar()) return {{e.span.source->text, value.at(0)}};
    const bool is_element = e.kind == Kind::index || !value.shape.is_scalar();
    const ParentArray array{is_element ? array_name(e) : "", value.shape.extents()};
    for (size_t i = 0; i < value.items.size(); ++i)
      result.push_back({column_name(expander, e, value.shape.index_at(i)), value.items[i], array});
    return result;
  }

  std::vector<NamedExpr> named_columns(const Expression& name, const Expression& e) {
    if (const Variable* taken = names.find_variable(name.name, name.span); taken || name.name == "t")
      fail(name.span,
           fmt::format("`{}` is already {}", name.name, taken ? describe(taken->role) : "the time"),
           "choose another name");
    const Value value = checked(e);
    const ParentArray array{value.shape.is_scalar() ? "" : name.name, value.shape.extents()};
    std::vector<NamedExpr> result;
    result.reserve(value.items.size());
    for (size_t i = 0; i < value.items.size(); ++i)
      result.push_back({element_name(name.name, value.shape.index_at(i)), value.items[i], array});
    return result;
  }

  std::map<std::string, Expr> saved_;
};

}  // namespace

void add_outputs(const Assembly& assembly, const Request& request) {
  Outputs outputs(assembly);
  Model& model = assembly.model;
  Diagnostics& diagnostics = assembly.diagnostics;
  if (request.save.empty())
    for (const State& state : model.states) model.saved.push_back({state.name, state.symbol, state.array});
  for (const std::string& list : request.save)
    for (const std::string& item : split_list(list))
      if (!trimmed(item).empty()) diagnostics.attempt([&] { outputs.save(flag_source("--save", item)); });

  std::vector<syntax::Summary> summaries;
  for (const syntax::File& file : assembly.names.files()) summaries.append_range(file.summaries);
  for (const std::string& text : request.summaries)
    diagnostics.attempt([&] { summaries.push_back(syntax::parse_summary(flag_source("--summary", text))); });
  add_summaries(assembly, summaries);

  const syntax::File& main = assembly.names.files().front();
  Schedule& schedule = model.schedule;
  diagnostics.attempt([&] { schedule.start = outputs.schedule_entry("--start", request.start, main.start); });
  diagnostics.attempt(
      [&] { schedule.warmup = outputs.schedule_entry("--warmup", request.warmup, main.warmup); });
  diagnostics.attempt(
      [&] { schedule.duration = outputs.schedule_entry("--duration", request.duration, main.duration); });
  const auto add_interval = [&](Expr& interval, const std::string& flag, const std::string& text) {
    diagnostics.attempt([&] { interval = outputs.schedule_entry(flag, text, {}); });
  };
  add_interval(schedule.save_every, "--save-every", request.save_every);
  add_interval(schedule.summary_every, "--summary-every", request.summary_every);
  add_interval(schedule.sample_every, "--sample-every", request.sample_every);
  schedule.is_backward = request.is_backward;
}

}  // namespace odec::model
