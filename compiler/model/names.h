// What the names in a model refer to: its files, its variables and its functions.
//
// There are two levels. The standard library sees only itself; the model and the files that it uses see each
// other and, behind their own names, the library's.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "compiler/model/reader.h"
#include "compiler/support/diagnostics.h"
#include "compiler/syntax/tree.h"

namespace odec::model {

// Anything that has a value. An array may be given in several pieces.
struct Variable {
  std::string name;
  syntax::Role role;
  std::vector<const syntax::Statement*> pieces;

  const Span& span() const { return pieces.front()->target.span; }
};

// "a parameter", "a state" and so on.
std::string_view describe(syntax::Role role);

// sum, prod, min and max: they take any number of arguments, or one array.
bool is_reduction(std::string_view function);

class Names {
 public:
  // Reads the files that `main` uses. Throws UserError if any name is missing or defined twice.
  // `constants` replace the values of the `const` declarations with these names.
  explicit Names(syntax::File main, Reader read = {}, const std::map<std::string, double>& constants = {});

  // The model's own file comes first.
  const std::deque<syntax::File>& files() const { return files_; }
  const std::deque<Variable>& variables() const { return variables_; }
  bool is_in_library(const Span& span) const { return library_sources_.contains(span.source.get()); }

  // What a name means at `place`, or null.
  const Variable* find_variable(std::string_view name, const Span& place) const;
  const syntax::Function* find_function(const syntax::Expression& call) const;

  // Whether it calls the built-in `load` or `size`.
  bool is_array_function(const syntax::Expression& call) const;
  // Whether a constant or a named expression mentions itself, perhaps by way of others.
  bool is_recursive(const Variable& variable) const;

  // Whether the statement is an equation to be solved: a constraint, or `z = …` for an unknown.
  bool is_constraint(const syntax::Statement& statement) const;

  // Throws SourceError for an unknown name, a wrong argument count or a misplaced part.
  void check(const syntax::Expression& expression) const;

 private:
  class Checker;
  struct Level {
    std::unordered_map<std::string_view, Variable*> variables;
    std::unordered_map<std::string_view, const syntax::Function*> functions;
  };

  void use(const syntax::Expression& request, Diagnostics& diagnostics);
  void use_module(const syntax::Expression& name, Diagnostics& diagnostics);
  void replace_constant(const std::string& name, double value);
  void declare(const syntax::Statement& statement);
  void declare(const syntax::Function& function);
  void check_files(Diagnostics& diagnostics) const;
  Level& level_of(const Span& span) { return is_in_library(span) ? library_ : own_; }

  Reader read_;
  std::deque<syntax::File> files_;
  std::set<std::filesystem::path> loaded_;
  std::set<const Source*> library_sources_;
  std::deque<Variable> variables_;
  Level own_;
  Level library_;
};

}  // namespace odec::model
