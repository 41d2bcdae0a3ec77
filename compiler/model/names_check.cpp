// Checks all that can be checked without values, also in functions that nobody calls and in branches that
// are not taken.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "compiler/model/delays.h"
#include "compiler/model/names.h"
#include "compiler/support/spelling.h"
#include "compiler/symbolic/op.h"

namespace odec::model {

using syntax::Expression;
using syntax::Kind;

class Names::Checker {
 public:
  using Report = std::function<void(Diagnostic)>;

  Checker(const Names& names, const Report& report) : names_(names), report_(report) {}

  void check(const Expression& e) {
    if (e.kind == Kind::call && names_.is_array_function(e)) return check_array_function(e);
    if (e.kind == Kind::text) report_({e.span, "expected a value, found text in quotes"});
    if (e.kind == Kind::binding)
      report_({e.span, "an index can be introduced only on the left of `=`, or after `for`"});
    if (e.kind == Kind::name || e.kind == Kind::index) check_value_name(e);
    if (e.kind == Kind::call || e.kind == Kind::library_call) check_call(e);
    if (e.kind == Kind::delayed) check_delayed(e.operands.front());
    if (e.kind != Kind::comprehension) return check_all(e.operands);
    Checker inner = *this;
    inner.enter(std::span(e.operands).subspan(1));
    inner.check(e.operands.front());
  }

  void check(const syntax::Statement& statement) const {
    Checker inner = *this;
    inner.enter(statement.loop);
    if (const std::string state = inner.differentiated_by_dt(statement.target); !state.empty()) {
      report_(
          {statement.target.span, "`dt` is not defined", fmt::format("a rate is written `{}' = …`", state)});
    } else if (statement.role == syntax::Role::constraint) {
      inner.check(statement.target);
    } else {
      inner.enter(statement.target.operands);
      inner.check_value_name(statement.target,
                             fmt::format("declare it with `state {} = …`", statement.target.name));
    }
    inner.check(statement.value);
  }

  void check(const syntax::Function& function) const {
    Checker inner = *this;
    for (const Expression& parameter : function.parameters) {
      if (inner.is_local(parameter.name))
        report_({parameter.span, fmt::format("two arguments are called `{}`", parameter.name)});
      inner.locals_.push_back(parameter.name);
    }
    inner.check(function.body);
  }

  void check(const syntax::Event& event) const {
    Checker inner = *this;
    inner.enter(event.loop);
    inner.check_all(event.arguments);
    if (event.delay) inner.check(*event.delay);
    if (event.priority) inner.check(*event.priority);
    for (const syntax::EventLocal& capture : event.captures) inner.check(capture.value);
    for (const syntax::EventLocal& capture : event.captures) inner.locals_.push_back(capture.name.name);
    for (const syntax::EventLocal& draw : event.draws) {
      inner.check_all(draw.value.operands);
      inner.locals_.push_back(draw.name.name);
    }
    for (const syntax::Statement& assignment : event.assignments) inner.check(assignment);
  }

  // Neither a column of data nor a distribution is a name of the model.
  void check_observation(const syntax::Statement& observation) const {
    Checker inner = *this;
    inner.enter(observation.loop);
    inner.enter(observation.target.operands);
    if (observation.value.kind == Kind::call) inner.check_all(observation.value.operands);
  }

  void check(const syntax::DoseRule& rule) const {
    Checker inner = *this;
    inner.enter(rule.loop);
    inner.enter(rule.target.operands);
    inner.check_value_name(rule.target);
    for (const auto& [name, value] : rule.settings) inner.check(value);
  }

 private:
  void check_all(std::span<const Expression> expressions) {
    for (const Expression& e : expressions) check(e);
  }

  // Checks the clauses of a loop or the subscripts of a target, and brings their indices into scope.
  void enter(std::span<const Expression> clauses) {
    for (const Expression& clause : clauses) {
      if (clause.kind != Kind::binding) {
        check(clause);
        continue;
      }
      check_all(clause.operands);
      locals_.push_back(clause.name);
    }
  }

  bool is_local(std::string_view name) const { return std::ranges::contains(locals_, name); }

  bool is_value(const Expression& e) const {
    return is_local(e.name) || names_.find_variable(e.name, e.span) || e.name == "t" || e.name == "pi";
  }

  // The x of dx/dt or d(x)/dt, unless the model has a `dt` to divide by.
  std::string differentiated_by_dt(const Expression& e) const {
    if (e.operators != std::vector{syntax::Operator::divide}) return "";
    const Expression &top = e.operands[0], &bottom = e.operands[1];
    if (bottom.name != "dt" || is_value(bottom) || !top.span.text().starts_with('d')) return "";
    return std::string(top.name == "d" && top.operands.size() == 1 ? top.operands[0].span.text()
                                                                   : top.span.text().substr(1));
  }

  bool is_function(const Expression& e) const {
    return names_.find_function(e) || is_reduction(e.name) || symbolic::find_function(e.name);
  }

  bool can_be_delayed(const Expression& e) const { return is_local(e.name) || can_change(names_, e); }

  void check_delayed(const Expression& subject) {
    if (subject.kind == Kind::index && is_value(subject) && !can_be_delayed(subject))
      report_({subject.span, fmt::format("`{}` does not change, so it cannot be delayed", subject.name),
               fmt::format("to multiply, write `{}*(…)`", subject.span.text())});
  }

  // What other languages call things.
  static std::string translate(const std::string& name, const std::vector<std::string>& candidates) {
    static const std::map<std::string, std::string> spellings{
        {"time", "t"},    {"e", "exp(1)"},       {"π", "pi"},        {"inf", "1/0"},     {"true", "1"},
        {"false", "0"},   {"ln", "log"},         {"pow", "x^y"},     {"mod", "x % y"},   {"fmod", "x % y"},
        {"heav", "step"}, {"heaviside", "step"}, {"arcsin", "asin"}, {"arccos", "acos"}, {"arctan", "atan"}};
    static const std::set<std::string> random{"rand",    "randn", "ran",   "random", "normal",
                                              "uniform", "rnorm", "runif", "dW"};
    if (random.contains(name.substr(name.rfind('.') + 1)))
      return "for white noise in a rate, declare `noise W`; to draw a parameter for each run, use --sample";
    const auto found = spellings.find(name);
    const auto nearest = nearest_name(name, candidates);
    if (!nearest && found == spellings.end()) return "";
    return fmt::format("did you mean `{}`?", found == spellings.end() ? *nearest : found->second);
  }

  void check_value_name(const Expression& e, const std::string& last_resort = "") {
    if (is_value(e)) return;
    std::vector<std::string> candidates(locals_.begin(), locals_.end());
    for (const Variable& variable : names_.variables_) candidates.push_back(variable.name);
    candidates.insert(candidates.end(), {"t", "pi"});
    std::string help = e.name.ends_with('\'') ? "" : translate(e.name, candidates);
    if (help.empty() && is_function(e)) help = fmt::format("to call the function, write `{}(…)`", e.name);
    report_({e.span, fmt::format("`{}` is not defined", e.name), help.empty() ? last_resort : help});
  }

  void check_call(const Expression& e) {
    if (!is_function(e) && e.operands.size() == 1 && can_be_delayed(e)) return;
    if (!is_function(e)) return report_unknown_function(e);
    const syntax::Function* function = names_.find_function(e);
    if (!function && is_reduction(e.name)) {
      if (e.operands.empty()) report_({e.span, fmt::format("`{}` needs an argument", e.name)});
      return;
    }
    const size_t wanted =
        function ? function->parameters.size() : info(*symbolic::find_function(e.name)).arity;
    if (e.operands.size() == wanted) return;
    Diagnostic error{e.span, fmt::format("`{}` takes {} argument{}, not {}", e.name, wanted,
                                         wanted == 1 ? "" : "s", e.operands.size())};
    if (function) error.notes.push_back({function->name.span, "it is defined here"});
    report_(error);
  }

  void check_array_function(const Expression& e) {
    if (e.name == "load") {
      if (e.operands.size() != 1 || e.operands[0].kind != Kind::text)
        report_({e.span, "`load` takes the name of a file, in quotes"});
      return;
    }
    if (e.operands.empty() || e.operands.size() > 2)
      report_({e.span, "this is written `size(array)` or `size(array, dimension)`"});
    check_all(e.operands);
  }

  void report_unknown_function(const Expression& e) {
    std::vector<std::string> candidates{"sum", "prod", "load", "size"};
    for (const syntax::File& file : names_.files_)
      for (const syntax::Function& function : file.functions) candidates.push_back(function.name.name);
    for (const symbolic::OpInfo& op : symbolic::all_ops())
      if (op.kind == symbolic::OpKind::function) candidates.emplace_back(op.name);
    report_({e.span, fmt::format("there is no function `{}`", e.name),
             is_value(e) ? fmt::format("to multiply, write `{0}*(…)`; to index, `{0}[…]`", e.name)
                         : translate(e.name, candidates)});
  }

  const Names& names_;
  const Report& report_;
  std::vector<std::string_view> locals_;
};

void Names::check(const Expression& expression) const {
  Checker(*this, [](Diagnostic error) { throw SourceError(std::move(error)); }).check(expression);
}

void Names::check_files(Diagnostics& diagnostics) const {
  const Checker::Report report = [&](Diagnostic error) { diagnostics.add(std::move(error)); };
  const Checker checker(*this, report);
  for (const syntax::File& file : files_) {
    for (const syntax::Statement& statement : file.statements) checker.check(statement);
    for (const syntax::Function& function : file.functions) checker.check(function);
    for (const syntax::Event& event : file.events) checker.check(event);
    for (const syntax::Statement& observation : file.observations) checker.check_observation(observation);
    for (const syntax::DoseRule& rule : file.dose_rules) checker.check(rule);
  }
}

}  // namespace odec::model
