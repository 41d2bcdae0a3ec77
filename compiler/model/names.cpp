#include "compiler/model/names.h"

#include <fmt/format.h>

#include "compiler/support/embedded.h"
#include "compiler/support/spelling.h"
#include "compiler/syntax/parse.h"

namespace odec::model {
namespace {

using syntax::Expression;
using syntax::Kind;
using syntax::Role;
using syntax::Statement;

constexpr size_t max_files = 200;

// The same for every way to spell the path of one file.
std::filesystem::path identity(const std::filesystem::path& path) {
  std::error_code missing;
  const std::filesystem::path resolved = std::filesystem::canonical(path, missing);
  return missing ? path : resolved;
}

[[noreturn]] void fail_on_second(const Expression& second, const Span& first, std::string help = {}) {
  throw SourceError({second.span,
                     fmt::format("`{}` is defined twice", second.name),
                     std::move(help),
                     {{first, "it is also defined here"}}});
}

template <class Table>
typename Table::mapped_type find_in(const Table& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace

std::string_view describe(Role role) {
  switch (role) {
    case Role::parameter: return "a parameter";
    case Role::constant: return "a constant";
    case Role::state: return "a state";
    case Role::unknown: return "an unknown";
    case Role::input: return "an input";
    case Role::noise: return "a noise";
    default: return "a named expression";
  }
}

bool is_reduction(std::string_view function) {
  return function == "sum" || function == "prod" || function == "min" || function == "max";
}

Names::Names(syntax::File main, Reader read, const std::map<std::string, double>& constants)
    : read_(std::move(read)) {
  Diagnostics diagnostics;
  loaded_.insert(identity(main.source->name));
  files_.push_back(std::move(main));
  use_module(syntax::make_name({}, "prelude"), diagnostics);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
  for (size_t i = 0; i < files_.size(); ++i)
    for (const Expression& request : files_[i].uses) diagnostics.attempt([&] { use(request, diagnostics); });
  diagnostics.throw_if_any();

  for (const auto& [name, value] : constants) replace_constant(name, value);

  // Declarations go first, since they decide what `z = …` means.
  for (const bool definitions : {false, true})
    for (const syntax::File& file : files_)
      for (const Statement& statement : file.statements)
        if (definitions ? statement.role == Role::definition && !is_constraint(statement)
                        : statement.role < Role::definition)
          diagnostics.attempt([&] { declare(statement); });
  for (const syntax::File& file : files_)
    for (const syntax::Function& function : file.functions) diagnostics.attempt([&] { declare(function); });
  check_files(diagnostics);
  diagnostics.throw_if_any();
}

void Names::use(const Expression& request, Diagnostics& diagnostics) {
  if (request.kind == Kind::name) return use_module(request, diagnostics);
  const std::filesystem::path path = path_beside(request.span, request.name);
  if (!loaded_.insert(identity(path)).second) return;
  if (files_.size() > max_files)
    fail(request.span, fmt::format("a model can use at most {} files", max_files));
  const syntax::SourcePtr source = syntax::read_source(path, request.span);
  files_.push_back(read_ ? read_(*source) : syntax::parse_file(source, diagnostics));
}

void Names::use_module(const Expression& name, Diagnostics& diagnostics) {
  std::vector<std::string> modules;
  for (const EmbeddedFile& file : stdlib_files()) {
    const std::filesystem::path path = std::filesystem::path("<stdlib>") / file.name;
    if (path.extension() != ".ode") continue;
    if (path.stem() != "prelude") modules.push_back(path.stem());
    if (path.stem() != name.name) continue;
    if (!loaded_.insert(path).second) return;
    const syntax::SourcePtr source = syntax::decode({path, std::string(file.content)});
    library_sources_.insert(source.get());
    files_.push_back(syntax::parse_file(source, diagnostics));
    return;
  }
  const auto nearest = nearest_name(name.name, modules);
  fail(name.span, fmt::format("there is no module `{}`", name.name),
       nearest ? fmt::format("did you mean `{}`?", *nearest)
               : fmt::format("the modules are {}; the name of a file goes in quotes", quoted_list(modules)));
}

void Names::replace_constant(const std::string& name, double value) {
  std::vector<std::string> known;
  for (syntax::File& file : files_)
    for (Statement& statement : file.statements) {
      if (statement.role != Role::constant || is_in_library(statement.target.span)) continue;
      if (known.emplace_back(statement.target.name) != name || statement.target.kind != Kind::name) continue;
      statement.value = syntax::make_number(statement.value.span, value);
      return;
    }
  throw UserError(
      fmt::format("--set: the model has no single constant `{}`{}", name, did_you_mean(name, known)));
}

void Names::declare(const Statement& statement) {
  const Expression& target = statement.target;
  if (target.name == "t") fail(target.span, "`t` is time, and cannot be defined", "choose another name");
  Variable*& variable = level_of(target.span).variables[target.name];
  if (!variable) {
    variable = &variables_.emplace_back(target.name, statement.role);
  } else if (variable->role == Role::state && statement.role == Role::definition) {
    fail_on_second(target, variable->span(), fmt::format("for its rate, write `{}'`", target.span.text()));
  } else if (variable->role != statement.role || target.kind == Kind::name ||
             variable->pieces.front()->is_stratonovich != statement.is_stratonovich ||
             variable->pieces.front()->target.operands.size() != target.operands.size()) {
    fail_on_second(target, variable->span());
  }
  variable->pieces.push_back(&statement);
}

void Names::declare(const syntax::Function& function) {
  const auto [entry, is_new] = level_of(function.name.span).functions.emplace(function.name.name, &function);
  if (!is_new) fail_on_second(function.name, entry->second->name.span);
}

const Variable* Names::find_variable(std::string_view name, const Span& place) const {
  const Variable* own = is_in_library(place) ? nullptr : find_in(own_.variables, name);
  return own ? own : find_in(library_.variables, name);
}

const syntax::Function* Names::find_function(const Expression& call) const {
  const bool skips_own = call.kind == Kind::library_call || is_in_library(call.span);
  const syntax::Function* own = skips_own ? nullptr : find_in(own_.functions, call.name);
  return own ? own : find_in(library_.functions, call.name);
}

bool Names::is_array_function(const Expression& call) const {
  return (call.name == "load" || call.name == "size") && !find_function(call) &&
         !find_variable(call.name, call.span);
}

// Local names are taken for variables too, which errs on the safe side.
bool Names::is_recursive(const Variable& variable) const {
  const auto has_formula = [](const Variable& of) {
    return of.role == Role::constant || of.role == Role::definition;
  };
  if (!has_formula(variable)) return false;
  std::vector<const Expression*> pending;
  std::set<const Expression*> seen;
  const auto add = [&](const Expression& e) {
    if (seen.insert(&e).second) pending.push_back(&e);
  };
  for (const Statement* piece : variable.pieces) add(piece->value);
  bool is_found = false;
  while (!pending.empty() && !is_found) {
    const Expression& next = *pending.back();
    pending.pop_back();
    for_each_node(next, [&](const Expression& e) {
      if (e.name.empty() || e.kind == Kind::text) return;
      if (const syntax::Function* function = find_function(e)) add(function->body);
      const Variable* other = find_variable(e.name, e.span);
      is_found = is_found || other == &variable;
      if (other && has_formula(*other))
        for (const Statement* piece : other->pieces) add(piece->value);
    });
  }
  return is_found;
}

bool Names::is_constraint(const Statement& statement) const {
  if (statement.role != Role::definition) return statement.role == Role::constraint;
  const Variable* variable = find_variable(statement.target.name, statement.target.span);
  return variable && variable->role == Role::unknown;
}

}  // namespace odec::model
