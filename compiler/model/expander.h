// Turns syntax into scalar expressions: it unrolls arrays and loops, and puts functions and named expressions
// in the places where they are used. Every prime becomes Op::rate; see resolve_rates.
#pragma once

#include <deque>
#include <unordered_map>

#include "compiler/model/lazy_evaluator.h"
#include "compiler/model/model.h"
#include "compiler/model/names.h"
#include "compiler/model/value.h"

namespace odec::model {

using symbolic::Expr;

// The indices and arguments that an expression can see.
struct Scope {
  std::vector<std::pair<std::string_view, Value>> locals;
  const syntax::Function* function = nullptr;  // whose body this is
  const Scope* caller = nullptr;

  const Value* find(std::string_view name) const;
};

// One scalar of a variable.
struct Element {
  std::string name;
  Span span;
  Expr symbol;  // null for constants and named expressions
  Expr value;
  ParentArray array;
};

// The names in what it is given must have been checked. Its functions throw SourceError.
class Expander {
 public:
  using Visit = std::function<void(const Scope&)>;

  Expander(const Names& names, symbolic::Graph& graph)
      : names_(names), graph_(graph), time_(graph.symbol("t")) {}

  Expr time() const { return time_; }
  std::vector<Element> elements(const Variable& variable);

  Value expand(const syntax::Expression& e, const Scope& scope = {});
  Expr scalar(const syntax::Expression& e, const Scope& scope = {});
  double constant(const syntax::Expression& e, const Scope& scope = {});
  std::int64_t integer(const syntax::Expression& e, const Scope& scope = {});

  // Visits each turn of a loop, whose condition must be a compile-time constant.
  void for_each_turn(std::span<const syntax::Expression> loop, const Scope& scope, const Visit& visit);
  // Visits each value of the indices that a statement's loop and target introduce.
  void for_each_instance(const syntax::Statement& statement, const Scope& scope, const Visit& visit);

 private:
  // The part of a variable that one instance of a statement gives.
  struct Block {
    Task task;
    Scope scope;
    Shape box;    // the indices that it covers
    Shape shape;  // of its formula: the box without the dimensions that have one index given
    Value value;
  };
  struct Slot {
    Block* block = nullptr;
    size_t offset = 0;
    Expr symbol;
  };
  struct VariableLayout {
    Task task;
    std::deque<Block> blocks;
    Shape shape;
    std::vector<Slot> slots;
  };

  // expand_variables.cpp
  const VariableLayout& layout(const Variable& variable);
  void add_blocks(const syntax::Statement& piece, VariableLayout& layout);
  void place_blocks(const Variable& variable, VariableLayout& layout);
  Expr value_of(const Slot& slot);
  Value reference(const syntax::Expression& e, const Scope& scope);
  void read_subscripts(const syntax::Expression& e, const Scope& scope, Shape& box, Shape& shape);
  Range range(const syntax::Expression& e, const Scope& scope);
  void bind(std::span<const syntax::Expression> clauses, Scope& scope, const Visit& visit);

  // expand_expressions.cpp
  Value apply(symbolic::Op op, std::initializer_list<Value> operands, const Span& span);
  Value operate(syntax::Operator op, const Value& left, const Value& right, const Span& span);
  Value chain(const syntax::Expression& e, const Scope& scope);
  Value comparison(const syntax::Expression& e, const Scope& scope);
  Value conditional(const syntax::Expression& e, const Scope& scope);
  Value list(const syntax::Expression& e, const Scope& scope);
  Value call(const syntax::Expression& e, const Scope& scope);
  Value call(const syntax::Function& function, const syntax::Expression& e, const Scope& scope);
  Value reduce(const syntax::Expression& e, const Scope& scope);
  // Counts work against the limits. Throws a plain UserError past them, since going on is no use.
  void charge(size_t steps, const Span& span);

  const Names& names_;
  symbolic::Graph& graph_;
  Expr time_;
  LazyEvaluator evaluator_;
  std::unordered_map<const Variable*, VariableLayout> layouts_;
  size_t steps_ = 0;
};

}  // namespace odec::model
