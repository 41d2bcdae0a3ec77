// A model's syntax tree as a list of scalar operations, just as it is written: nothing is folded, shared or
// reordered. Of the compiler it uses only the parser and the lookup of names.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "compiler/model/names.h"
#include "tests/oracle/functions.h"

namespace odec::oracle {

using Node = int;  // a place in the list, after those of its operands
inline constexpr Node no_node = -1;

struct Operation {
  enum class Kind {
    number,
    variable,  // a parameter, a state or time; its operand is the default or initial value
    select,    // the second operand unless the first is 0, else the third
    call,
  };
  Kind kind;
  std::array<Node, 3> operands{no_node, no_node, no_node};
  const Primitive* function = nullptr;
  std::optional<double> constant;  // where no variable goes into it, as indices need
  std::string name;                // of a variable, like the role
  syntax::Role role{};
};

// Values of variables, by name. The others have their defaults.
using Point = std::map<std::string, double>;

// The model must be one that the compiler accepts. What only a constraint determines is NaN.
class WrittenModel {
 public:
  explicit WrittenModel(syntax::File file);

  const std::vector<Operation>& operations() const { return operations_; }
  const syntax::File& file() const { return names_.files().front(); }

  // By their scalar names, such as "x[3]".
  std::map<std::string, Node> elements(syntax::Role role);
  Node time() const { return time_; }
  Node rate_of(const std::string& state);
  std::map<std::string, Node> ito_rates();  // of all states
  Node scalar(const syntax::Expression& e) { return expand(e, {}).items.at(0); }

  // The operations that go into the roots, in their order. That leaves out a variable's default.
  std::vector<Node> needed_for(std::vector<Node> roots) const;

  // By the chain rule. An entry is no_node where its root does not depend on the variable.
  std::vector<Node> derivatives(const std::vector<Node>& roots, Node variable);

 private:
  using Index = std::vector<long>;
  struct Array {
    Index first;
    Index last;
    std::vector<Node> items;

    Node at(size_t offset) const { return items.at(first.empty() ? 0 : offset); }
  };
  struct Scope {
    std::map<std::string, Array> locals;
    bool is_built_in = false;  // so that the model's functions do not count
  };
  // One scalar of what a statement gives, worked out when it is first used.
  struct Element {
    const syntax::Statement* statement;
    Scope scope;
    std::shared_ptr<std::optional<Array>> formula;  // the same for all that it gives at once
    size_t offset;
    Node node = no_node;
    bool is_begun = false;
  };
  using Elements = std::map<Index, Element>;
  using Visit = std::function<void(const Scope&)>;
  using Slopes = std::unordered_map<Node, Node>;

  Node add(Operation operation);
  Node number(double value);
  Node select(Node condition, Node then, Node otherwise);
  Node call(std::string_view function, Node a, Node b = no_node);
  Node built_in(std::string_view formula, Node a, Node b, Node r = no_node);
  static Array each(const std::vector<Array>& arguments, const std::function<Node(size_t)>& item);
  Array call_each(std::string_view function, const Array& a, const Array& b = {.items = {no_node}});

  Array expand(const syntax::Expression& e, const Scope& scope);
  Array chain(const syntax::Expression& e, const Scope& scope);
  Array product(const Array& left, const Array& right);
  Array array_function(const syntax::Expression& e, const Scope& scope);
  Array comparison(const syntax::Expression& e, const Scope& scope);
  Array conditional(std::span<const syntax::Expression> parts, const Scope& scope);
  Array list(const syntax::Expression& e, const Scope& scope);
  Array call(const syntax::Expression& e, const Scope& scope);
  Array reduce(const syntax::Expression& e, const Scope& scope);
  Array reference(const syntax::Expression& e, const Scope& scope);
  std::optional<double> constant(const Array& value) const;
  long integer(const syntax::Expression& e, const Scope& scope);
  Array subscripts(const syntax::Expression& e, const Scope& scope);
  void for_each_binding(std::span<const syntax::Expression> clauses, const Scope& scope, const Visit& visit);
  void for_each_turn(std::span<const syntax::Expression> loop, const Scope& scope, const Visit& visit);

  void place(const syntax::Statement& statement, const Elements* whole, Elements& elements);
  Elements& elements_of(const model::Variable& variable);
  Node value_of(const std::string& name, Element& element);

  Node slope(Node node, const std::function<Node(Node variable)>& seed, Slopes& known);
  Node partial(Node node, int operand);

  model::Names names_;
  std::vector<Operation> operations_;
  Node time_;
  std::map<const model::Variable*, Elements> variables_;
  std::map<std::string, Element> rates_;
  std::map<std::pair<Node, int>, Node> partials_;
  Slopes along_solution_;
};

}  // namespace odec::oracle
