#include "compiler/model/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compiler/model/assemble.h"
#include "compiler/model/delays.h"
#include "compiler/model/dependencies.h"
#include "compiler/symbolic/traverse.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using symbolic::Op;

// A part gets a name of its own when it is longer than this. The second limit also keeps the text within the
// limits on nesting.
constexpr size_t longest_repeated = 40;
constexpr size_t longest_part = 300;

enum Tightness {
  conditional,
  disjunction,
  conjunction,
  negation,
  comparison,
  sum,
  product,
  sign,
  power,
  atom
};

struct Text {
  std::string text;
  Tightness tightness = atom;
};

Text number(double value) {
  if (!std::isfinite(value)) return {std::isnan(value) ? "0/0" : value > 0 ? "1/0" : "-1/0", product};
  return {fmt::format("{}", value), std::signbit(value) ? sign : atom};
}

std::string quoted(std::string name) {
  std::erase(name, '`');
  return syntax::is_plain_name(name) ? name : "`" + name + "`";
}

// Where the subscripts start in a name such as "w[1,2]", or npos.
size_t find_subscripts(const std::string& name) {
  const size_t open = name.rfind('[');
  if (open == 0 || open == std::string::npos) return std::string::npos;
  Index index;
  for (const char* rest = name.c_str() + open; *rest == '[' || *rest == ',';) {
    char* end = nullptr;
    index.push_back(std::strtoll(rest + 1, &end, 10));
    rest = end;
  }
  return element_name(name.substr(0, open), index) == name ? open : std::string::npos;
}

class Printer {
 public:
  explicit Printer(const Model& model) : model_(model), uses_(symbolic::count_uses(expressions_of(model))) {
    const auto take_names = [&](const auto&... lists) {
      (std::ranges::for_each(lists, [&](const auto& item) { taken_.insert(item.name); }), ...);
    };
    take_names(model.parameters, model.states, model.inputs, model.noises, model.definitions);
    for (const std::string& name : taken_) ++array_sizes_[name.substr(0, find_subscripts(name))];
    for (const NamedExpr& definition : model.definitions)
      if (!definition.value.operands().empty()) texts_.try_emplace(definition.value, spell(definition.name));
  }

  std::string print() {
    for (const Parameter& p : model_.parameters) line("param {} = {}", declared(p.name), formula(p.value));
    for (const Input& input : model_.inputs)
      line("input {} = {}", declared(input.name), formula(input.fallback));
    for (const Noise& noise : model_.noises)
      line("{}noise {}", noise.is_stratonovich ? "stratonovich " : "", declared(noise.name));
    end_section();
    for (const State& s : model_.states)
      line("{} {} = {}", s.is_unknown ? "unknown" : "state", declared(s.name), formula(s.initial));
    for (const History& history : model_.histories)
      line("history {} = {}", spell(history.symbol.name()), formula(history.value));
    end_section();
    for (const NamedExpr& definition : model_.definitions)
      if (!is_alias(definition)) print_definition(definition);
    end_section();
    for (const State& state : model_.states)
      if (state.rate) line("{}' = {}", spell(state.name), formula(state.rate));
    for (const Constraint& constraint : model_.constraints) line("0 = {}", formula(constraint.residual));
    end_section();
    for (const Event& event : model_.events) print_event(event);
    for (const DoseRule& rule : model_.dose_rules) print_dose_rule(rule);
    for (const Observation& observation : model_.observations) print_observation(observation);
    for (const Summary& summary : model_.summaries)
      if (summary.kind != SummaryKind::loglik) print_summary(summary);
    end_section();
    for (const NamedExpr& definition : model_.definitions)
      if (is_alias(definition)) line("{} = {}", spell(definition.name), formula(definition.value));
    end_section();
    print_schedule();
    if (output_.ends_with("\n\n")) output_.pop_back();
    return output_;
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    output_ += fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }

  void end_section() {
    if (!output_.empty() && !output_.ends_with("\n\n")) output_ += '\n';
  }

  // Of several names for one thing, the first stands for it. Imported models have many others.
  bool is_alias(const NamedExpr& definition) {
    return !definition.value.constant() && formula(definition.value) != spell(definition.name);
  }

  void print_definition(const NamedExpr& definition) {
    for (const Expr operand : definition.value.operands()) formula(operand);
    line("{} = {}", spell(definition.name), compose(definition.value).text);
  }

  void print_event(const Event& event) {
    const std::string label = event.name.empty() ? "" : quoted(event.name) + ": ";
    std::vector<std::string> times, actions;
    for (const Expr time : event.times) times.push_back(formula(time));
    for (const auto& [symbol, value] : event.captures)
      actions.push_back(fmt::format("capture {} = {}", name_local(symbol), formula(value)));
    for (const Expr symbol : event.draws)
      actions.push_back(fmt::format("draw {} = uniform(0, 1)", name_local(symbol)));
    for (const auto& [state, value] : event.assignments)
      actions.push_back(fmt::format("{} = {}", spell(model_.states[state].name), formula(value)));
    if (event.stops) actions.emplace_back("stop");
    if (event.rests) actions.emplace_back("rest");
    std::string body = actions.empty() ? "{}" : fmt::format("{{ {} }}", fmt::join(actions, "; "));
    if (event.is_cancellable) body.insert(0, "cancellable ");
    if (event.priority) body.insert(0, fmt::format("priority {} ", formula(event.priority)));
    if (event.delay) body.insert(0, fmt::format("after {} ", formula(event.delay)));
    if (event.condition)
      line("when {}{}{} {}", event.initially ? "initially " : "", label, formula(event.condition), body);
    else if (event.period)
      line("every {}{}{} {}", label, formula(event.period), event.from ? " from " + formula(event.from) : "",
           body);
    else
      line("at {}{} {}", label, fmt::join(times, ", "), body);
  }

  // Each has a name that nothing else in the model has.
  std::string name_local(Expr symbol) {
    std::string name = symbol.name();
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", symbol.name(), ++parts_);
    local_.insert(symbol);
    return (texts_[symbol] = {quoted(name)}).text;
  }

  void print_dose_rule(const DoseRule& rule) {
    std::vector<std::string> settings;
    for (const auto& [name, value] : {std::pair("lag", rule.lag),
                                      {"fraction", rule.fraction},
                                      {"rate", rule.rate},
                                      {"duration", rule.duration}})
      if (value) settings.push_back(fmt::format("{} = {}", name, formula(value)));
    line("dose {} {{ {} }}", spell(model_.states[rule.state].name), fmt::join(settings, "; "));
  }

  void print_observation(const Observation& observation) {
    std::vector<std::string> arguments;
    arguments.reserve(observation.arguments.size());
    for (const Expr argument : observation.arguments) arguments.push_back(formula(argument));
    line("observe {} ~ {}({})", quoted(observation.name), distribution_name(observation.distribution),
         fmt::join(arguments, ", "));
  }

  void print_summary(const Summary& summary) {
    if (summary.is_hidden) return;
    line("summary {} = {}", quoted(summary.name),
         summary.formula ? combination(summary.formula) : spec(summary));
  }

  // A named expression cannot hold a summary, so no part of it is set apart.
  std::string combination(Expr root) {
    for (const Summary& summary : model_.summaries)
      for (size_t i = 0; i < summary.symbols.size(); ++i)
        if (!texts_.contains(summary.symbols[i]))
          texts_[summary.symbols[i]] = {summary.has_several_values() ? spell(value_names(summary)[i])
                                                                     : spec(summary)};
    may_set_apart_ = false;
    std::string text = formula(root);
    may_set_apart_ = true;
    return text;
  }

  std::string spec(const Summary& summary) {
    std::vector<std::string> arguments;
    if (summary.event) arguments.push_back(quoted(model_.events[*summary.event].name));
    if (summary.subject) arguments.push_back(formula(summary.subject));
    if (summary.amount != 0) arguments.push_back(number(summary.amount).text);
    if (!summary.data_file.empty())
      arguments.push_back('"' + std::filesystem::absolute(summary.data_file).string() + '"');
    return fmt::format("{}({})", summary_name(summary.kind), fmt::join(arguments, ", "));
  }

  void print_schedule() {
    const Schedule& schedule = model_.schedule;
    std::string flags;
    for (const auto& [flag, value] :
         {std::pair("start", schedule.start), {"warmup", schedule.warmup}, {"duration", schedule.duration}})
      if (value) flags += fmt::format(" --{} '{}'", flag, formula(value));
    if (!flags.empty()) line("# Run with{}", flags);
  }

  std::string spell(const std::string& name) const {
    const size_t open = find_subscripts(name);
    if (open == std::string::npos || taken_.contains(name.substr(0, open))) return quoted(name);
    return quoted(name.substr(0, open)) + name.substr(open);
  }

  // An array's only element goes by ranges, so that its index is not taken for a size.
  std::string declared(const std::string& name) const {
    std::string spelt = spell(name);
    const size_t open = spelt.rfind('[');
    if (!spelt.ends_with(']') || spelt.ends_with("[1]") ||
        array_sizes_.at(name.substr(0, find_subscripts(name))) > 1)
      return spelt;
    const std::string first = spelt.substr(open + 1, spelt.find_first_of(",]", open) - open - 1);
    return fmt::format("{}{}..{}", spelt.substr(0, open + 1), first, spelt.substr(open + 1));
  }

  // May print definitions for parts of it.
  std::string formula(Expr root) {
    const auto is_known = [&](Expr e) { return texts_.contains(e); };
    for (const Expr node : symbolic::post_order(std::span(&root, 1), is_known)) {
      if (is_known(node)) continue;
      if (std::ranges::any_of(node.operands(), [&](Expr e) { return local_.contains(e); }))
        local_.insert(node);
      texts_[node] = compose(node);
      if (!node.operands().empty() && uses_.at(node) > 1 && texts_[node].text.size() > longest_repeated)
        set_apart(node);
    }
    return texts_.at(root).text;
  }

  void set_apart(Expr node) {
    if (!may_set_apart_) return;
    if (local_.contains(node)) return;
    std::string name;
    do name = fmt::format("_{}", ++parts_);
    while (taken_.contains(name));
    line("{} = {}", name, texts_.at(node).text);
    texts_[node] = {name};
  }

  std::string operand(Expr node, int needed) {
    if (texts_.at(node).text.size() > longest_part && !node.operands().empty()) set_apart(node);
    const auto& [text, tightness] = texts_.at(node);
    return tightness < needed ? "(" + text + ")" : text;
  }

  Text infix(Expr left, std::string_view symbol, Expr right, Tightness tightness) {
    const std::string first = operand(left, tightness + (tightness == comparison || tightness == power));
    return {fmt::format("{}{}{}", first, symbol, operand(right, tightness == power ? sign : tightness + 1)),
            tightness};
  }

  // The graph puts constants first, whereas people write `v + 65` and `v > 30`.
  Text constant_last(Expr e, std::string_view symbol, std::string_view mirrored, Tightness tightness) {
    const bool swaps = e[0].constant() || (tightness == sum && texts_.at(e[1]).tightness == sum);
    return swaps ? infix(e[1], mirrored, e[0], tightness) : infix(e[0], symbol, e[1], tightness);
  }

  // Only a name can be delayed, and only one that is no function's.
  Text past(Expr e) {
    if (!can_change(model_, e[0])) return e[2].is(0) ? texts_.at(e[0]) : number(0);
    const std::string subject = texts_.at(e[0]).text;
    const bool is_name = syntax::is_plain_name(subject) || e[0].op() == Op::symbol;
    if (!is_name || (e[2].is(0) && is_built_in_function(subject))) set_apart(e[0]);
    return {fmt::format("{}{}({})", e[2].is(0) ? texts_.at(e[0]).text : subject, e[2].is(0) ? "" : "'",
                        operand(e[1], conditional))};
  }

  // The operands must have their texts.
  Text compose(Expr e) {
    switch (e.op()) {
      case Op::constant: return number(*e.constant());
      case Op::symbol: return {spell(e.name())};
      case Op::rate: return {operand(e[0], atom) + "'"};
      case Op::past: return past(e);
      case Op::negate: return {"-" + operand(e[0], power), sign};
      case Op::logical_not: return {"not " + operand(e[0], comparison), negation};
      case Op::add: return constant_last(e, " + ", " + ", sum);
      case Op::subtract: return infix(e[0], " - ", e[1], sum);
      case Op::multiply: {
        const bool swaps = texts_.at(e[1]).tightness == product && texts_.at(e[0]).tightness != product;
        return infix(e[swaps], "*", e[!swaps], product);
      }
      case Op::divide: return infix(e[0], "/", e[1], product);
      case Op::modulo: return infix(e[0], " % ", e[1], product);
      case Op::power: return infix(e[0], "^", e[1], power);
      case Op::less: return constant_last(e, " < ", " > ", comparison);
      case Op::less_equal: return constant_last(e, " <= ", " >= ", comparison);
      case Op::equal: return constant_last(e, " == ", " == ", comparison);
      case Op::not_equal: return constant_last(e, " != ", " != ", comparison);
      case Op::logical_and: return infix(e[0], " and ", e[1], conjunction);
      case Op::logical_or: return infix(e[0], " or ", e[1], disjunction);
      default: break;
    }
    std::vector<std::string> parts;
    const bool is_choice = symbolic::is_selection(e.op());
    for (const Expr part : e.operands())
      parts.push_back(operand(part, is_choice && parts.size() < 2 ? disjunction : conditional));
    if (is_choice) return {fmt::format("if {} then {} else {}", parts[0], parts[1], parts[2]), conditional};
    return {fmt::format("{}({})", info(e.op()).name, fmt::join(parts, ", "))};
  }

  const Model& model_;
  symbolic::ExprMap<int> uses_;
  symbolic::ExprMap<Text> texts_;
  symbolic::ExprSet local_;  // what uses an event's captures or draws, and so cannot stand outside it
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, size_t> array_sizes_;
  int parts_ = 0;
  bool may_set_apart_ = true;
  std::string output_;
};

}  // namespace

std::string print_model(const Model& model) { return Printer(model).print(); }

}  // namespace odec::model
