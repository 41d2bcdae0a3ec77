// Turns syntax into expressions: it unrolls short arrays and loops, and puts functions and named expressions
// in the places where they are used. Large matrices, products with them and the formulas of long arrays stay
// whole.
// Every prime becomes Op::rate; see resolve_rates.
#pragma once

#include <deque>
#include <unordered_map>

#include "compiler/model/array_choices.h"
#include "compiler/model/lazy_evaluator.h"
#include "compiler/model/model.h"
#include "compiler/model/names.h"
#include "compiler/model/separable_sum.h"

namespace odec::model {

using symbolic::Expr;

// The indices and arguments that an expression can see.
struct Scope {
  std::vector<std::pair<std::string_view, Value>> locals;
  const syntax::Function* function = nullptr;  // whose body this is
  const Scope* caller = nullptr;
  bool are_indices_symbols = false;  // as in a LoopBody
  bool are_indices_arrays = false;   // with a number for each of many turns

  const Value* find(std::string_view name) const;
  bool has_symbolic_indices() const;  // here or in a caller
  bool is_in_loop() const;            // whether indices are arrays, here or in a caller
};

// Makes a loop start over, one turn at a time.
void refuse_in_loop(const Scope& scope, const Span& span);

// The instances of a statement.
struct Turns {
  struct Binding {
    std::string_view name;
    std::vector<double> values;
  };
  std::vector<Binding> indices;
  size_t count = 0;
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

  Expander(const Names& names, symbolic::Graph& graph, ArrayChoices choices = {})
      : names_(names), graph_(graph), time_(graph.symbol("t")), choices_(std::move(choices)) {}

  Expr time() const { return time_; }
  // None for a large matrix, or for a named expression that stays an array.
  std::vector<Element> elements(const Variable& variable);
  // Those that `load` has read, each with a digest for its text.
  const std::vector<std::shared_ptr<const Source>>& data_files() const { return data_files_; }

  Value expand(const syntax::Expression& e, const Scope& scope = {});
  // The same, but long arrays keep one formula for their elements; see symbolic/arrays.h.
  Value expand_lazily(const syntax::Expression& e, const Scope& scope);
  Expr scalar(const syntax::Expression& e, const Scope& scope = {});
  double constant(const syntax::Expression& e, const Scope& scope = {});
  std::int64_t integer(const syntax::Expression& e, const Scope& scope = {});

  // Visits each turn of a loop, whose condition must be a compile-time constant.
  void for_each_turn(std::span<const syntax::Expression> loop, const Scope& scope, const Visit& visit);
  // Visits each value of the indices that a statement's loop and target introduce.
  void for_each_instance(const syntax::Statement& statement, const Scope& scope, const Visit& visit);

  // Those of a statement that gives one element in each, if they are enough to stay an array.
  std::optional<Turns> many_turns(const syntax::Statement& statement);
  // Lazily, with one element for each turn.
  Value expand_turns(const syntax::Expression& e, const Turns& turns);

 private:
  // An operation on so many elements of an array counts as one step.
  static constexpr size_t elements_per_step = 4;

  // The part of a variable that one instance of a statement gives, or all of its many turns.
  struct Block {
    Task task;
    Scope scope;
    Shape box;    // the indices that it covers
    Shape shape;  // of its formula: the box without the dimensions that have one index given
    Value value;
    std::vector<Index> indices;  // of each turn; the box is then their hull

    size_t size() const { return indices.empty() ? box.size() : indices.size(); }
    Index index_at(size_t offset) const { return indices.empty() ? box.index_at(offset) : indices[offset]; }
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
    std::optional<LargeMatrix> matrix;  // in place of the blocks and the slots
    std::optional<Value> value;         // of a variable without subscripts, if it is known before its block
    Expr array;                         // of all slots, once it has been asked for
  };

  // expand_variables.cpp
  const VariableLayout& layout(const Variable& variable);
  void add_blocks(const syntax::Statement& piece, VariableLayout& layout);
  void add_loop_block(const syntax::Statement& piece, Turns turns, VariableLayout& layout);
  void place_blocks(const Variable& variable, VariableLayout& layout);
  Expr value_of(const Slot& slot);
  Value reference(const syntax::Expression& e, const Scope& scope);
  void read_subscripts(const syntax::Expression& e, const Scope& scope, Shape& box, Shape& shape);
  Range range(const syntax::Expression& e, const Scope& scope);
  void bind(std::span<const syntax::Expression> clauses, Scope& scope, const Visit& visit);

  // expand_loops.cpp
  bool stays_array(size_t size) const {
    return size > choices_.longest_written_out && !choices_.writes_all_out;
  }
  Scope scope_of(const Turns& turns, std::span<const size_t> chosen);
  std::optional<bool> known_truth(const Value& condition);  // where it is known at compile time
  Expr as_array(const Variable& variable);
  // The elements at these offsets of what `e` names. Null unless all of them can be had at once.
  Expr gather(const syntax::Expression& e, const Scope& scope, std::vector<double> offsets);
  Value element_in_loop(const syntax::Expression& e, const Scope& scope, const Shape& whole);

  // expand_matrices.cpp
  Operand operand(const syntax::Expression& e, const Scope& scope);  // lazily, and it may stay large
  Operand load(const syntax::Expression& e);
  Value size(const syntax::Expression& e, const Scope& scope);
  bool lay_out_large_matrix(const Variable& variable, VariableLayout& layout);
  std::optional<Operand> large_matrix_of(const syntax::Statement& piece);
  std::optional<Operand> tabulate(const syntax::Statement& piece, const Shape& shape);
  std::optional<LoopBody> loop_body(Scope scope, const syntax::Expression& binding,
                                    const std::function<Expr(const Scope&)>& body);
  std::optional<Value> symbolic_element(const syntax::Expression& e, const Variable& variable,
                                        const Scope& scope);
  Expr separable_sum(const syntax::Expression& comprehension, const Scope& scope);  // null if it is none

  // expand_expressions.cpp
  Expr without_arrays(Expr item) { return item.length() > 0 ? item : writer_.write_out(item); }
  Value apply(symbolic::Op op, std::initializer_list<Value> operands, const Span& span);
  Value operate(syntax::Operator op, const Value& left, const Value& right, const Span& span);
  Operand operate_on_arrays(syntax::Operator op, Operand left, Operand right, const Span& span);
  Operand chain(const syntax::Expression& e, const Scope& scope);
  Value comparison(const syntax::Expression& e, const Scope& scope);
  Value conditional(const syntax::Expression& e, const Scope& scope);
  Value list(const syntax::Expression& e, const Scope& scope);
  Value call(const syntax::Expression& e, const Scope& scope);
  Value call(const syntax::Function& function, const syntax::Expression& e, const Scope& scope);
  Value reduce(const syntax::Expression& e, const Scope& scope);
  Value reduce_anew(const syntax::Expression& e, const Scope& scope);
  // Counts work against the limits. Throws a plain UserError past them, since going on is no use.
  void charge(size_t steps, const Span& span);

  const Names& names_;
  symbolic::Graph& graph_;
  Expr time_;
  LazyEvaluator evaluator_;
  std::unordered_map<const Variable*, VariableLayout> layouts_;
  size_t steps_ = 0;

  ArrayChoices choices_;
  symbolic::ArrayWriter writer_;
  std::map<std::filesystem::path, Operand> loaded_;
  std::vector<std::shared_ptr<const Source>> data_files_;
  ExprMap<ArrayAccess> accesses_;
  // With its source, since the tree of a flag does not last, and another may get its address.
  using Place = std::pair<const syntax::Expression*, std::shared_ptr<const Source>>;
  std::map<Place, std::optional<SeparableSum>> sums_;
  std::map<Place, Value> reductions_;  // in loops whose indices they do not mention
};

}  // namespace odec::model
