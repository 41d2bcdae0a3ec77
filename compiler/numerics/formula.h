// Symbolic expressions as functions that a kernel can call, with the work that depends only on a run's inputs
// done once, when the run is loaded.
#pragma once

#include <deque>

#include "compiler/numerics/dense_products.h"
#include "compiler/symbolic/simplify.h"

namespace odec::numerics {

// What symbols stand for, other than a formula's own arguments. It is made at the top of the kernel.
class Environment {
 public:
  // Symbols that change only between steps, and live in one vector variable.
  struct DiscreteGroup {
    std::vector<Expr> symbols;
    Type type;
  };

  // `inputs` keep their values for a whole run.
  Environment(Builder& builder, Type real, Expr time, std::vector<Expr> inputs,
              std::span<const DiscreteGroup> discrete);

  Builder& builder() const { return builder_; }
  Type real_type() const { return working_.type(); }
  Expr time() const { return time_; }
  Real number(double value) const { return real(builder_, real_type(), value); }
  Real f64_number(double value) const { return real(builder_, Type::f64, value); }

  const VecVar& discrete(size_t group) const { return variables_.at(group); }
  // For the formulas that are made after it.
  const VecVar& add_discrete(const DiscreteGroup& group);

  // Where the graph's matrices are, in the environment's real type; see matrix_products.h.
  void bind_matrices(Int address) { matrices_.emplace(address, Sharing::uniform); }

  // Set where formulas read a stored solution, as delays and costates do. It replaces those past values in a
  // formula's outputs by one more vector of arguments, and returns what gives that vector from the others; or
  // null if there are none.
  using PastValues = std::function<Vec(Real time, const std::vector<Vec>& arguments)>;
  std::function<PastValues(std::vector<Expr>& outputs, std::vector<std::vector<Expr>>& arguments, int calls)>
      separate_past;

  // The value of an expression of the inputs.
  Real constant(Expr invariant, Type type);
  // Picks one of many such values, in f64, by an index that may differ between lanes.
  using Table = std::function<Real(Int)>;
  Table table(std::span<const Expr> invariants);

  // Computes, in double precision, all that formulas, `constant` and `table` have asked for, so it must be
  // recorded after them. Returns the values of `more`, which are expressions of the inputs too.
  Vec load(const Vec& inputs, std::span<const Expr> more);

 private:
  friend class Formula;
  VecElement locate(Expr leaf, Type wanted);
  MatrixBuffer matrix_buffer() const;

  struct Hoisted {
    Vec values;
    std::vector<Expr> expressions;
    ExprMap<size_t> indices;
    Type type() const { return values.type(); }
  };

  Builder& builder_;
  Expr time_;
  std::vector<Expr> inputs_;
  Hoisted working_;
  Hoisted f64_;
  Hoisted tables_;
  std::deque<VecVar> variables_;
  std::deque<Vec> views_;  // of the variables
  ExprMap<VecElement> discrete_;
  std::optional<Var<Int>> matrices_;  // a variable, since routines cannot read arguments
};

// Expressions of time and of vectors of symbols. In an f32 formula, arithmetic on time alone is still in f64.
// A formula is made at the top of the kernel, and may then be called anywhere.
class Formula {
 public:
  struct Signature {
    std::vector<std::vector<Expr>> arguments;  // of the environment's real type
    int calls = 1;                             // in how many places it will be called
    bool is_rare = false;
    Type result = Type::none;  // if not the environment's
    symbolic::Rounding rounding = symbolic::Rounding::free;
  };
  Formula(Environment& environment, std::span<const Expr> written, Signature signature);

  Vec operator()(Real time, const std::vector<Vec>& arguments) const;
  Vec operator()(Real time, const Vec& argument) const { return (*this)(time, std::vector{argument}); }
  size_t cost() const { return computation_.cost(); }

 private:
  void prepare_loops(ExprSet variables, ExprSet in_f64);
  Computation bound_to(const std::vector<Vec>& arguments) const;

  Environment& environment_;
  Environment::PastValues past_values_;
  size_t size_;
  Computation computation_;
  std::vector<DenseProduct> products_;
  ExprMap<std::pair<size_t, size_t>> places_;  // which argument, and where in it; time is the last argument
  std::optional<Routine> routine_;
  // For the arguments and the result of a routine or of loops. There are none for straight-line code in
  // place.
  std::vector<LocalArray<Real>> buffers_;
};

struct EvaluationCost {
  double operations;
  double live_values;  // at most
};

// Of evaluating expressions in which only time and `variables` change.
EvaluationCost evaluation_cost(std::span<const Expr> outputs, std::span<const Expr> variables, Expr time);

}  // namespace odec::numerics
