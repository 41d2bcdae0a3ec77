// The summaries of a job, and the formulas that combine them. A summary that a formula uses gets a symbol for
// each of its values, and is hidden unless it was also asked for itself.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <tuple>
#include <utility>

#include "compiler/model/summary_specs.h"
#include "compiler/symbolic/traverse.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;

bool is_reference(const Expression& e) { return e.kind == Kind::name || e.kind == Kind::index; }

bool holds_anywhere(const Expression& e, const std::function<bool(const Expression&)>& holds) {
  bool found = false;
  for_each_node(e, [&](const Expression& node) { found = found || holds(node); });
  return found;
}

bool computes_the_same(const Summary& a, const Summary& b) {
  const auto definition = [](const Summary& of) {
    return std::tie(of.kind, of.subject, of.event, of.amount, of.data_file);
  };
  return definition(a) == definition(b);
}

class Summaries : Assembly {
 public:
  Summaries(const Assembly& assembly, std::span<const syntax::Summary> all)
      : Assembly(assembly), specs_(assembly) {
    // Those that the model has without being asked, such as `loglik`.
    for (const Summary& own : std::exchange(model.summaries, {}))
      definitions_.push_back({{syntax::make_name(own.span, own.name)}, SummaryArray{{}, {own}}});
    for (const syntax::Summary& written : all) definitions_.push_back({written});
    for (Definition& definition : definitions_)
      if (definition.written.name) by_name_.emplace(definition.written.name->name, &definition);
    changing_.insert(model.time);
    const auto add_symbols = [&](const auto&... lists) {
      (std::ranges::for_each(lists, [&](const auto& item) { changing_.insert(item.symbol); }), ...);
    };
    add_symbols(model.states, model.inputs, model.noises);
  }

  void add_all() {
    for (Definition& definition : definitions_)
      diagnostics.attempt([&] {
        for (const Summary& summary : value_of(definition).elements) add(summary);
      });
    for (Summary& shown : model.summaries)
      if (Summary* operand = find_operand(shown)) shown.symbols = std::exchange(operand->symbols, {});
    for (const auto& [subject, operands] : operands_)
      std::ranges::copy_if(operands, std::back_inserter(model.summaries),
                           [](const Summary& operand) { return !operand.symbols.empty(); });
  }

 private:
  struct Definition {
    syntax::Summary written;
    std::optional<SummaryArray> value;
  };

  const SummaryArray& value_of(Definition& definition) {
    if (definition.value) return *definition.value;
    const syntax::Summary& written = definition.written;
    if (const auto first = std::ranges::find(open_, &definition); first != open_.end()) {
      std::vector<std::string> members;
      for (const Definition* member : std::span(first, open_.end()))
        members.push_back(member->written.name->name);
      fail_on_cycle(written.name->span, members);
    }
    if (open_.size() > syntax::max_height)
      fail(written.spec.span,
           fmt::format("summaries can refer to one another only {} deep", syntax::max_height));
    open_.push_back(&definition);
    try {
      const auto is_operand = [&](const Expression& e) { return is_single(e) || find_named(e) != nullptr; };
      const bool combines = !is_single(written.spec) && holds_anywhere(written.spec, is_operand);
      definition.value = combines ? combination(written) : specs_.read(written);
    } catch (const SourceError&) {
      open_.pop_back();
      throw;
    }
    open_.pop_back();
    return *definition.value;
  }

  // `min` and `max` are functions too: where they have several arguments, or one that only summaries explain.
  bool is_single(const Expression& e) const {
    if (!has_summary_form(e) || !is_reduction(e.name)) return has_summary_form(e);
    return e.operands.size() == 1 && !holds_anywhere(e.operands[0], [&](const Expression& node) {
             return (has_summary_form(node) && !is_reduction(node.name) && !names.find_function(node)) ||
                    (find_named(node) && !names.find_variable(node.name, node.span));
           });
  }

  // The summary that a name stands for, or that it is a part of, as `p.count` is. A parameter goes first.
  Definition* find_named(const Expression& e) const {
    if (!is_reference(e)) return nullptr;
    const Variable* variable = names.find_variable(e.name, e.span);
    if (variable && (variable->role == syntax::Role::parameter || variable->role == syntax::Role::constant))
      return nullptr;
    auto found = by_name_.find(e.name);
    if (found == by_name_.end() && !variable) found = by_name_.find(e.name.substr(0, e.name.rfind('.')));
    return found == by_name_.end() || (variable && found->second == open_.back()) ? nullptr : found->second;
  }

  SummaryArray combination(const syntax::Summary& written) {
    Expression formula = written.spec;
    Scope operands;
    bind_operands(formula, operands);
    Expression without_operands = formula;
    for_each_node(without_operands, [&](Expression& e) {
      if (is_reference(e) && operands.find(e.name)) e.kind = Kind::list;
    });
    names.check(without_operands);
    const Value value = expander.expand(formula, operands);
    for (const Expr node : symbolic::post_order(value.items))
      if (changing_.contains(node))
        fail(written.spec.span,
             fmt::format("`{}` changes during a run, so it cannot stand beside summaries", node.name()),
             fmt::format("summarise it too, as in `mean({})`", node.name()));

    const std::string name = written.name ? written.name->name : std::string(written.spec.span.text());
    SummaryArray result{value.shape};
    for (size_t i = 0; i < value.items.size(); ++i)
      result.elements.push_back({.name = element_name(name, value.shape.index_at(i)),
                                 .span = written.name ? written.name->span : written.spec.span,
                                 .kind = SummaryKind::combination,
                                 .array = {value.shape.is_scalar() ? "" : name, value.shape.extents()},
                                 .formula = value.items[i]});
    return result;
  }

  // Gives each summary in `e` a name in the scope.
  void bind_operands(Expression& e, Scope& scope) {
    if (is_single(e)) {
      const SummaryArray operand = specs_.read({{}, e});
      if (std::ranges::any_of(operand.elements, &Summary::has_several_values))
        fail(e.span, "this summary has several values, so it needs a name of its own to be combined",
             fmt::format("write `summary NAME = {}`, and use that name here", e.span.text()));
      e = syntax::make_name(e.span, fmt::format("`{}", local_names_.size()));
      scope.locals.emplace_back(local_names_.emplace_back(e.name), as_value(operand));
      return;
    }
    if (Definition* named = find_named(e))
      scope.locals.emplace_back(local_names_.emplace_back(e.name), named_value(e, *named));
    if (e.kind == Kind::comprehension &&
        holds_anywhere(e, [&](const Expression& node) { return is_single(node); }))
      e = written_out(e);
    for (Expression& operand : e.operands) bind_operands(operand, scope);
  }

  // The list that a loop makes, with numbers in the place of its indices.
  Expression written_out(const Expression& loop) {
    Expression clauses = loop;
    clauses.operands[0] = syntax::make_number(loop.span, 0);
    names.check(clauses);
    std::vector<Expression> items;
    expander.for_each_turn(std::span(loop.operands).subspan(1), {}, [&](const Scope& turn) {
      for_each_node(items.emplace_back(loop.operands[0]), [&](Expression& e) {
        if (const Value* index = e.kind == Kind::name ? turn.find(e.name) : nullptr)
          e = syntax::make_number(e.span, *index->at(0).constant());
      });
    });
    return syntax::make_node(Kind::list, loop.span, std::move(items));
  }

  Value named_value(const Expression& e, Definition& definition) {
    const SummaryArray& whole = value_of(definition);
    const std::string& name = definition.written.name->name;
    if (e.name == name && std::ranges::none_of(whole.elements, &Summary::has_several_values))
      return as_value(whole);
    if (!whole.shape.is_scalar())
      fail(e.span, fmt::format("`{}` cannot be combined: it is part of an array of summaries", e.name));
    const Summary& summary = whole.elements[0];
    Value part;
    const std::vector<std::string> labels = value_names(summary);
    for (size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == e.name) return Value::of(symbols_of(summary)[i]);
      if (labels[i] == element_name(e.name, {std::ssize(part.items) + 1}))
        part.items.push_back(symbols_of(summary)[i]);
    }
    if (part.items.empty())
      fail(e.span, fmt::format("`{}` is no value of the summary `{}`", e.name, name),
           "it has " + quoted_list(labels));
    part.shape.ranges = {{1, std::ssize(part.items)}};
    return part;
  }

  Value as_value(const SummaryArray& summaries) {
    Value value{summaries.shape};
    for (const Summary& summary : summaries.elements)
      value.items.push_back(summary.formula ? summary.formula : symbols_of(summary)[0]);
    return value;
  }

  const std::vector<Expr>& symbols_of(const Summary& summary) {
    if (const Summary* known = find_operand(summary)) return known->symbols;
    Summary& operand = operands_[summary.subject].emplace_back(summary);
    operand.is_hidden = true;
    for (const std::string& label : value_names(summary))
      operand.symbols.push_back(model.graph->symbol(label));
    return operand.symbols;
  }

  Summary* find_operand(const Summary& summary) {
    const auto alike = operands_.find(summary.subject);
    if (alike == operands_.end()) return nullptr;
    for (Summary& operand : alike->second)
      if (computes_the_same(operand, summary)) return &operand;
    return nullptr;
  }

  void add(const Summary& summary) {
    const auto [entry, is_new] = numbers_.emplace(summary.name, model.summaries.size());
    if (is_new) return model.summaries.push_back(summary);
    throw SourceError({.span = summary.span,
                       .message = fmt::format("two summaries are called `{}`", summary.name),
                       .notes = {{model.summaries[entry->second].span, "the other is here"}}});
  }

  SpecReader specs_;
  std::deque<Definition> definitions_;
  std::map<std::string, Definition*> by_name_;
  std::vector<Definition*> open_;  // those that are being worked out, the innermost last
  symbolic::ExprSet changing_;
  symbolic::ExprMap<std::vector<Summary>> operands_;  // by their subjects
  std::deque<std::string> local_names_;
  std::map<std::string, size_t> numbers_;
};

}  // namespace

void add_summaries(const Assembly& assembly, std::span<const syntax::Summary> written) {
  Summaries(assembly, written).add_all();
}

}  // namespace odec::model
