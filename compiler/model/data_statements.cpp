// The statements that say how tables meet the model: `observe` and `dose`.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/model/assemble.h"
#include "compiler/support/spelling.h"
#include "compiler/support/text.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;

struct DistributionForm {
  std::string_view name;
  size_t arity;
  std::string_view arguments;
};

// In the order of Distribution.
constexpr DistributionForm distribution_forms[] = {{"normal", 2, "mean, sd"},
                                                   {"lognormal", 2, "median, sigma"},
                                                   {"laplace", 2, "mean, scale"},
                                                   {"poisson", 1, "mean"},
                                                   {"negative_binomial", 2, "mean, size"}};

constexpr std::pair<std::string_view, Expr DoseRule::*> dose_settings[] = {{"lag", &DoseRule::lag},
                                                                           {"fraction", &DoseRule::fraction},
                                                                           {"rate", &DoseRule::rate},
                                                                           {"duration", &DoseRule::duration}};

template <class Rows, class Name>
[[noreturn]] void fail_on_word(const Expression& word, std::string_view kind, const Rows& rows, Name name) {
  std::vector<std::string> known;
  for (const auto& row : rows) known.emplace_back(std::invoke(name, row));
  const auto nearest = nearest_name(word.name, known);
  fail(word.span, fmt::format("there is no {} `{}`", kind, word.name),
       nearest ? fmt::format("did you mean `{}`?", *nearest) : "there are " + quoted_list(known));
}

Distribution distribution_of(const Expression& call) {
  if (call.kind != Kind::call) fail(call.span, "expected a distribution such as `normal(x, sd)`");
  const auto* form = std::ranges::find(distribution_forms, call.name, &DistributionForm::name);
  if (form == std::end(distribution_forms))
    fail_on_word(call, "distribution", distribution_forms, &DistributionForm::name);
  if (call.operands.size() != form->arity)
    fail(call.span, fmt::format("this distribution is written `{}({})`", form->name, form->arguments));
  return static_cast<Distribution>(form - distribution_forms);
}

class DataStatements : Assembly {
 public:
  explicit DataStatements(const Assembly& assembly) : Assembly(assembly) {}

  void add(const syntax::Statement& observation) {
    const Distribution distribution = distribution_of(observation.value);
    expander.for_each_instance(observation, {}, [&](const Scope& instance) {
      std::vector<Value> arguments;
      Shape shape;
      for (const Expression& argument : observation.value.operands) {
        arguments.push_back(expander.expand(argument, instance));
        if (shape.is_scalar()) shape = arguments.back().shape;
        check_fit(arguments.back(), shape, argument.span);
      }
      for (size_t i = 0; i < shape.size(); ++i) {
        Index index = index_of(observation.target, instance);
        index.append_range(shape.index_at(i));
        Observation element{element_name(observation.target.name, index), observation.target.span,
                            distribution};
        for (const Value& argument : arguments) element.arguments.push_back(argument.at(i));
        add(std::move(element));
      }
    });
  }

  void add(const syntax::DoseRule& written) {
    const syntax::Statement head{syntax::Role::assignment, written.target, {}, written.loop};
    expander.for_each_instance(head, {}, [&](const Scope& instance) {
      const Value targets = expander.expand(written.target, instance);
      for (size_t i = 0; i < targets.items.size(); ++i) {
        DoseRule rule{state_number(targets.items[i], written.target), written.target.span};
        for (const auto& [name, formula] : written.settings) {
          const Value value = expander.expand(formula, instance);
          check_fit(value, targets.shape, formula.span);
          setting(rule, name) = value.at(i);
        }
        if (rule.rate && rule.duration) fail(rule.span, "a dose can have a rate or a duration, but not both");
        model.dose_rules.push_back(rule);
      }
    });
  }

 private:
  Index index_of(const Expression& target, const Scope& scope) {
    Index index;
    for (const Expression& subscript : target.operands) {
      if (subscript.kind == Kind::range)
        fail(subscript.span, "these indices need a name", "as in `observe y[i in 1..3] ~ normal(x[i], sd)`");
      index.push_back(expander.integer(
          subscript.kind == Kind::binding ? syntax::make_name(subscript.span, subscript.name) : subscript,
          scope));
    }
    return index;
  }

  void add(Observation observation) {
    for (const char* heading : {"t", "id", "run"})
      if (observation.name == heading)
        fail(observation.span, fmt::format("a table's column `{}` cannot hold data", heading));
    if (const auto [entry, is_new] = observed_.emplace(observation.name, observation.span); !is_new)
      throw SourceError({.span = observation.span,
                         .message = fmt::format("`{}` is observed twice", observation.name),
                         .notes = {{entry->second, "the other is here"}}});
    model.observations.push_back(std::move(observation));
  }

  size_t state_number(Expr symbol, const Expression& target) const {
    const auto state = std::ranges::find(model.states, symbol, &State::symbol);
    if (state == model.states.end() || state->is_unknown)
      fail(target.span, fmt::format("`{}` is not a state, so it cannot be dosed", target.name));
    const size_t number = state - model.states.begin();
    if (const auto other = std::ranges::find(model.dose_rules, number, &DoseRule::state);
        other != model.dose_rules.end())
      throw SourceError({.span = target.span,
                         .message = fmt::format("`{}` has two `dose` statements", state->name),
                         .notes = {{other->span, "the other is here"}}});
    return number;
  }

  static Expr& setting(DoseRule& rule, const Expression& name) {
    constexpr auto name_of = &std::pair<std::string_view, Expr DoseRule::*>::first;
    const auto* found = std::ranges::find(dose_settings, name.name, name_of);
    if (found == std::end(dose_settings)) fail_on_word(name, "setting of a dose", dose_settings, name_of);
    if (rule.*found->second) fail(name.span, fmt::format("this dose has its `{}` twice", name.name));
    return rule.*found->second;
  }

  std::map<std::string, Span> observed_;
};

}  // namespace

std::string_view distribution_name(Distribution distribution) {
  return distribution_forms[static_cast<size_t>(distribution)].name;
}

void add_data_statements(const Assembly& assembly, const Request& request) {
  DataStatements statements(assembly);
  for (const syntax::File& file : assembly.names.files()) {
    for (const syntax::Statement& observation : file.observations)
      assembly.diagnostics.attempt([&] { statements.add(observation); });
    for (const syntax::DoseRule& rule : file.dose_rules)
      assembly.diagnostics.attempt([&] { statements.add(rule); });
  }
  Model& model = assembly.model;
  model.observing =
      request.observing.value_or(model.observations.empty() ? Observing::none : Observing::predictions);
  if (model.observing != Observing::none && !model.observations.empty())
    model.summaries.push_back({"loglik", model.observations.front().span, SummaryKind::loglik});
}

}  // namespace odec::model
