// Expressions that stand for long arrays, so that a formula which a model repeats over its elements is in the
// graph once.
//
// An expression with a length has that many elements. Ordinary operations go element by element, and a scalar
// operand serves them all. Op::numbers is an array of literals and Op::array one of scalar expressions.
// Op::element(i, a) is a[i], counted from 0; where i is an array of literals, it is an array of such
// elements. An array whose elements are all the same is that scalar.
#pragma once

#include "compiler/symbolic/expr.h"

namespace odec::symbolic {

// Both are linear in their arrays.
inline bool is_indexing(Expr e) { return e.op() == Op::array || e.op() == Op::element; }

// Counts a scalar as one.
inline size_t count_elements(Expr e) { return std::max<size_t>(e.length(), 1); }
// Of a literal or an array of them.
inline double number_at(Expr e, size_t place) { return e.length() > 0 ? e.numbers()[place] : *e.constant(); }
// The place in its array that an Op::element reads for one of its own.
inline size_t place_read(Expr element, size_t own) { return static_cast<size_t>(number_at(element[0], own)); }

Expr element_of(Expr array, size_t place);
// With the elements of each array in its place.
std::vector<Expr> spread_arrays(std::span<const Expr> expressions);

// A list of scalars, with the elements of each array's formula as one expression. So are its symbols and its
// literals, if they are many and the graph has arrays at all.
struct GroupedElements {
  std::vector<Expr> roots;
  std::vector<std::vector<size_t>> places;  // in the list, for each root; none if nothing was grouped
};
GroupedElements group_elements(std::span<const Expr> scalars);

// The array of these scalars. The elements of each formula stay together, and a mask selects between them.
Expr join_elements(std::span<const Expr> scalars);
inline bool is_masking(Expr e) { return e.op() == Op::select && e[0].op() == Op::numbers; }

// The array of what `of` gives for each item of an Op::array.
Expr map_items(Expr array, const std::function<Expr(Expr)>& of);

// Whether it only arranges symbols and literals.
bool is_plain_array(Expr e);

bool has_arrays(std::span<const Expr> roots);
// About how many nodes the expressions would have if they were written out.
size_t written_size(std::span<const Expr> roots);

// Gives elements the scalar expressions that they would have had without arrays.
class ArrayWriter {
 public:
  // Throws UserError once it has written more than `max_operations` in all.
  Expr write_out(Expr scalar);

 private:
  struct Part {
    Expr node;
    size_t place = 0;

    std::uint64_t key() const { return std::uint64_t{node.number()} << 32 | place; }
  };
  static std::vector<Part> parts_of(const Part& part);

  ankerl::unordered_dense::map<std::uint64_t, Expr> written_;
  size_t operations_ = 0;
};

inline constexpr size_t max_operations = 3'000'000;
std::vector<Expr> write_out_arrays(std::span<const Expr> roots);

// Applies a rewriting pass to the formulas of arrays, rather than to their many elements. In them, a symbol
// stands for each plain array, and is among the `variables` that the pass is given if any of its elements is.
using RewritingPass = std::function<std::vector<Expr>(std::span<const Expr> roots, const ExprSet& variables)>;
std::vector<Expr> rewrite_formulas(std::span<const Expr> roots, const ExprSet& variables,
                                   const RewritingPass& pass);

}  // namespace odec::symbolic
